"""What an ablation says in words. The command, the notebook and the page all show these."""

import math

from topicscope.ingest.probes.ablation_texts import MODEL_WRITTEN
from topicscope.ingest.probes.cases import Case
from topicscope.ingest.probes.trace_wording import percent
from topicscope.warehouse.rows import Row

WITHIN_CHANCE = "No clear effect: the change is within chance."


def judge(rows: list[Row], cases: list[Case], is_split: bool) -> tuple[str, list[str]]:
    """(the verdict, further notes). With `is_split`, other prompts picked the neurons."""
    chosen, random = ({row["text"]: row for row in rows[at::2]} for at in (0, 1))
    notes: list[str] = []
    verdicts = []
    if cases:
        notes += dict.fromkeys(case.prompt.note for case in cases)
        notes += ["Every other prompt picked the neurons, and the rest tested them."] * is_split
        notes += _levels(chosen, cases[0].has_rival)
        verdicts.append(_on_prompts(chosen["pairs"], random["pairs"], chosen["other"]))
    if "subject" in chosen:
        verdicts.append(_on_subject(chosen["subject"], random["subject"], chosen["other"]))
    written = [name for name, row in chosen.items() if row["source"] == MODEL_WRITTEN]
    if written:
        notes.append(
            f"The model wrote the {' and the '.join(written)} text itself, so there the loss shows "
            "what it would write, not what people do. Test on a corpus for real text."
        )
    verdict, *more = verdicts or [f"No subject was given; {_elsewhere(chosen['other'])}."]
    return verdict, notes + more


def _on_subject(chosen: Row, random: Row, other: Row) -> str:
    if chosen["low"] is None or other["high"] is None:
        return "One passage gives no interval, so this proves nothing: give more text."
    if chosen["low"] <= max(random["high"], 0):
        return WITHIN_CHANCE
    if chosen["low"] <= other["high"]:
        return "They matter, but not clearly more on the subject than elsewhere."
    return "They matter to the subject: more than random neurons, and than elsewhere."


def _on_prompts(chosen: Row, random: Row, other: Row) -> str:
    if chosen["low"] is None:
        effect = "One prompt gives no interval, so the change may not carry over"
    elif chosen["low"] > max(random["high"], 0):
        effect = "They matter to these prompts, more than random neurons do"
    elif chosen["high"] < min(random["low"], 0):
        effect = "They work against the next word, which gains without them"
    else:
        effect = "No clear effect on these prompts: the change is within chance"
    return f"{effect}; {_elsewhere(other)}."


def _elsewhere(other: Row) -> str:
    if other["low"] is None or other["low"] <= 0:
        return "on other text there is no clear damage"
    return f"on other text, perplexity rises by {percent(math.expm1(other['loss_change']))}"


def _levels(chosen: dict[str, Row], has_rival: bool) -> list[str]:
    """The measure before and after, on the prompts and on their twins."""

    def levels(name: str) -> tuple[float, float]:
        return -chosen[name]["plain_loss"], -chosen[name]["plain_loss"] - chosen[name][
            "loss_change"
        ]

    def change(name: str) -> str:
        before, after = (f"{x:+.2f}" if has_rival else percent(math.exp(x)) for x in levels(name))
        return f"from {before} to {after}"

    measure = "lead over its rival, in logits," if has_rival else "typical probability"
    said = f"The next word's {measure} goes {change('pairs')} on the prompts"
    if "twins" not in chosen:
        return [f"{said}."]
    before, after = (a - b for a, b in zip(levels("pairs"), levels("twins"), strict=True))
    return [
        f"{said}, and {change('twins')} on their twins. The difference between the two goes from "
        f"{before:.2f} to {after:.2f}."
    ]
