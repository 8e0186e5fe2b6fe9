"""`steer`: sampling with a subject's neurons turned up, or down."""

import itertools

import numpy as np
import pyarrow as pa
import torch
from scipy import stats
from torch import Tensor

from topicscope.ingest.engine.progress import progress as terminal_progress
from topicscope.ingest.models.edits import adding
from topicscope.ingest.models.prompts import Prompt, read_prompt
from topicscope.ingest.probes.find import rank_neurons
from topicscope.ingest.probes.probe import Probe, Progress
from topicscope.ingest.probes.requests import read_request, split_words
from topicscope.ingest.probes.sampling import continue_prompts
from topicscope.ingest.probes.settings import SteerSettings
from topicscope.ingest.probes.subjects import Subject, count_words, subject_of_words
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import with_details

STEERED_NEURONS = 100
# The default dose moves predictions on ordinary text by this KL divergence, in nats a token.
# Away from a subject (-1) it is less, since ordinary text hardly shows what is suppressed.
DIVERGENCE = {1: 0.5, -1: 0.125}
CALIBRATION_PASSAGES = 6
CALIBRATION_STEPS = 6
# Past this loss over plain samples, in nats, text is seldom readable.
READABLE_LOSS = 1.5
CHANCE = 0.05  # Of a one-sided Fisher test on the counts of samples that hold a word.


def steer(
    probe: Probe,
    database: Database,
    settings: SteerSettings,
    progress: Progress = terminal_progress,
) -> pa.Table:
    """is_steered, sample, text, loss, is_on_subject and is_on_avoided: a row a sample.

    `loss` is the plain model's, on the sample. The details hold the `verdict`, the `words` that it
    counts, the `doses`, by neuron name, and the `prompt` that the texts continue, which is empty
    where they answer it.
    """
    prompt = read_prompt(probe.checkpoint, settings.prompt, settings.chat)
    if len(prompt.ids) + settings.max_tokens > probe.longest:
        raise TopicscopeError(
            f"The prompt's {len(prompt.ids):,} tokens and {settings.max_tokens:,} more are past "
            f"the {probe.longest:,} that {probe.checkpoint.name} has room for. Ask for fewer."
        )
    request = read_request(probe, database, settings, settings.toward)
    avoided_words = split_words(settings.away_from)
    is_toward = request.words or request.examples
    if not is_toward and not avoided_words:
        raise TopicscopeError('Give a subject, as in --toward "oxygen hydrogen", or --away-from.')
    with probe.in_use():
        wanted = request.subject(probe) if is_toward else None
        avoided = subject_of_words(probe, avoided_words) if avoided_words else None
        doses = settings.strength * (calibrate(probe, wanted, 1) + calibrate(probe, avoided, -1))
        samples, losses = _sample(probe, prompt, doses, settings, progress)
        warnings = probe.warnings
    texts = list(map(probe.tokens.decode, samples))
    rows = pa.table(
        {
            "is_steered": np.repeat([False, True], settings.samples),
            "sample": np.tile(np.arange(settings.samples) + 1, 2),
            "text": texts,
            "loss": losses,
            "is_on_subject": _is_on(wanted, texts),
            "is_on_avoided": _is_on(avoided, texts),
        }
    )
    subjects = [subject.note for subject in (wanted, avoided) if subject]
    verdict = _verdict(rows)
    notes = [prompt.note, *subjects, verdict, *warnings]
    words = [word for subject in (wanted, avoided) if subject for word in subject.words]
    shown = "" if prompt.is_chat else settings.prompt.rstrip(" ")
    named = {f"{layer}.{n}": doses[layer, n].item() for layer, n in doses.nonzero().tolist()}
    more = {"prompt": shown, "is_chat": prompt.is_chat, "doses": named, "words": words}
    return with_details(rows, "steer", notes, **more, verdict=verdict, noun=probe.noun)


def calibrate(probe: Probe, subject: Subject | None, sign: int) -> Tensor:
    """[layers, neurons]: one share of the peak of each of the subject's neurons, times `sign`.

    The share is searched for, since a fixed one is too weak for some subjects and models, and
    garbles others. No neuron is given more than its peak.
    """
    peaks = torch.zeros(probe.checkpoint.layers, probe.size)
    if subject is None:
        return peaks
    found = rank_neurons(probe, subject, STEERED_NEURONS)
    peaks[found.layers, found.neurons] = sign * found.peaks
    passages = probe.ordinary_passages[:CALIBRATION_PASSAGES]
    plain = probe.decoder.predictions(passages)
    low, high = 0.0, 1.0
    for _ in range(CALIBRATION_STEPS):
        share = (low + high) / 2
        with probe.editing(adding(share * peaks)):
            steered = probe.decoder.predictions(passages)
        divergence = (steered.exp() * (steered - plain)).sum(dim=1).mean()
        low, high = (share, high) if divergence < DIVERGENCE[sign] else (low, share)
    return (low + high) / 2 * peaks


def _sample(
    probe: Probe, prompt: Prompt, doses: Tensor, settings: SteerSettings, progress: Progress
) -> tuple[list[list[int]], list[float]]:
    """(the plain samples and then the steered, the plain model's mean loss on each)."""
    prompts = [prompt.opening + prompt.ids] * settings.samples
    count, seed = settings.max_tokens, settings.seed
    with progress("Sampling", 4 * settings.samples * count) as advance:
        plain, steered = (
            continue_prompts(
                probe, prompts, count, seed, advance, edit=edit, may_end=prompt.is_chat
            )
            for edit in (None, adding(doses))
        )
        losses = []
        for sample in itertools.chain(plain, steered):
            [each] = probe.decoder.losses([prompt.ids + sample], opening=prompt.opening)
            losses.append(each[len(prompt.ids) :].mean().item())
            advance(count)
    return plain + steered, losses


def _is_on(subject: Subject | None, texts: list[str]) -> pa.Array:
    return pa.array(
        [subject and count_words(subject.words, text) > 0 for text in texts], pa.bool_()
    )


def _verdict(rows: pa.Table) -> str:
    half = len(rows) // 2
    plain, steered = rows[:half].to_pydict(), rows[half:].to_pydict()
    counts, is_clear = [], []
    for column, name, side in (
        ("is_on_subject", "subject", "greater"),
        ("is_on_avoided", "avoided subject", "less"),
    ):
        if not rows[column].null_count:
            on = sum(steered[column]), sum(plain[column])
            is_clear.append(stats.fisher_exact([[n, half - n] for n in on], side).pvalue < CHANCE)
            counts.append(
                f"{on[0]} of {half} steered samples hold a word of the {name}, "
                f"against {on[1]} of {half} plain ones"
            )
    before, after = np.mean(plain["loss"]), np.mean(steered["loss"])
    loss = f"(loss {after:.2f}; plain {before:.2f})"
    if after - before > READABLE_LOSS:
        return f"Too strong: the text is hardly readable {loss}; {'; '.join(counts)}."
    lead = (
        "It works" if all(is_clear) else "It partly works" if any(is_clear) else "No clear effect"
    )
    return f"{lead}: {'; '.join(counts)}, and the text is still fluent {loss}."
