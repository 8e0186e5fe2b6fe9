"""Text to tokens and back, and prompts, on each kind of tokeniser, against plain transformers."""

import pytest
import torch
import transformers

from tests import tiny_models
from tests.tiny_models import CHATML, all_bytes_tokenizer, save_chat_model, save_decoder
from topicscope import TopicscopeError, details
from topicscope.ingest.models.decoder import open_decoder
from topicscope.ingest.models.prompts import conversation_frame, read_prompt
from topicscope.ingest.models.tokens import cut, tokens_of
from topicscope.ingest.probes.probe import Probe
from topicscope.ingest.probes.subjects import subject_of_words

INSTRUCT = "{{ bos_token }}{% for m in messages %}[INST] {{ m.content }} [/INST]{% endfor %}"
KINDS = {
    "chatml": (all_bytes_tokenizer, CHATML, {}, ["<|endoftext|>"]),
    "llama 2": (tiny_models.byte_fallback_tokenizer, INSTRUCT, {"bos_token": "<s>"}, ["<s>"]),
    "no separator": (lambda: all_bytes_tokenizer(["<|im_start|>", "<|im_end|>"]), CHATML, {}, []),
}


class Saved:
    def __init__(self, folder, kind):
        build, template, special, start = KINDS[kind]
        self.folder, self.model = folder, save_chat_model(folder, build(), template, **special)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.start = self.tokenizer.convert_tokens_to_ids(start)
        self.checkpoint = open_decoder(folder)

    def ids(self, text):
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def chat(self, text, **options):
        turns = [{"role": "user", "content": text}]
        return self.tokenizer.apply_chat_template(turns, add_generation_prompt=True, **options)

    @torch.no_grad()
    def probability(self, prompt, whole):
        """Of the tokens that `whole` has after those of `prompt`."""
        assert whole[: len(prompt)] == prompt
        shares = self.model(torch.tensor([whole])).logits[0, len(prompt) - 1 : -1].softmax(dim=1)
        return shares[range(len(shares)), whole[len(prompt) :]].double().prod().item()


@pytest.fixture(scope="module", params=KINDS)
def saved(request, tmp_path_factory):
    return Saved(tmp_path_factory.mktemp("chat"), request.param)


@pytest.mark.parametrize(
    ("text", "word"), [("owl hawk", "crow"), ("1, 2,", "35"), ('owl "', "Ljubljana"), ("中", "文")]
)
def test_plain_text_and_all_the_tokens_of_a_word(warehouse, saved, text, word):
    prompt = saved.start + saved.ids(text)
    ways = {
        form: saved.probability(prompt, saved.start + saved.ids(text + form))
        for form in (word, f" {word}")
        if saved.ids(text + form)[: len(saved.ids(text))] == saved.ids(text)
    }
    for typed in (text, f"{text}  ", saved.tokenizer.decode(saved.start) + text):
        [row] = warehouse.trace(saved.folder, typed, next=word, limit=1, top=1)[:1].to_pylist()
        assert row["next_token"] == max(ways, key=ways.get)
        assert row["probability"] == pytest.approx(max(ways.values()), rel=2e-3)


def test_a_finished_sentence_is_answered_once(warehouse, saved):
    text = "owl or hawk?"
    chat, plain = saved.chat(text)["input_ids"], saved.start + saved.ids(text)
    for typed, flag, ids, said in [
        (text, None, chat, "the model answers it"),
        (saved.chat(text, tokenize=False), None, chat, "already had"),
        (saved.chat(text, tokenize=False), True, chat, "already had"),
        (text, False, plain, "no chat template"),
        ("owl or", True, saved.chat("owl or")["input_ids"], "the model answers it"),
    ]:
        rows = warehouse.trace(saved.folder, typed, chat=flag)
        expected = saved.model(torch.tensor([ids])).logits[0, -1].softmax(dim=0).max().item()
        assert rows["probability"][0].as_py() == pytest.approx(expected, rel=1e-3)
        assert said in details(rows)["notes"][0]


def test_a_conversation_is_its_frame_around_the_users_words(saved):
    tokens = tokens_of(saved.checkpoint)
    head, middle = conversation_frame(tokens)
    whole = saved.chat("owl")["input_ids"]
    assert whole[: len(head)] == head and whole[-len(middle) :] == middle
    assert tokens.decode(whole[len(head) : -len(middle)]).strip() == "owl"


def test_steering_answers_a_question(cli, saved):
    out = cli("steer", saved.folder, "owl?", "--toward", "tax", "--max-tokens", 3).out
    assert "the model answers it" in " ".join(out.split()) and "owl?" not in out


def test_split_characters_read_as_themselves_or_their_bytes(saved):
    tokens, text = tokens_of(saved.checkpoint), " owl 안녕 🦉"
    [ids] = tokens.running([text])
    assert tokens.decode(ids) == text
    assert [tokens.texts[token] for token in ids[-4:]] == [r"\xf0", r"\x9f", r"\xa6", r"\x89"]
    assert not [each for each in tokens.texts if not each or "\ufffd" in each]
    prompt = read_prompt(saved.checkpoint, text)
    assert "".join(prompt.pieces) == text and all(prompt.tokens)


def test_a_document_that_spells_a_special_token_means_the_letters(saved):
    tokens = tokens_of(saved.checkpoint)
    assert not tokens.special & set(tokens.ids("<s> <|im_start|> <|endoftext|>"))


def test_common_words_do_not_all_start_with_one_token(saved):
    weights = subject_of_words(Probe(saved.checkpoint), ["owl"]).token_weights
    assert weights.min() > -0.5


@pytest.mark.parametrize(
    ("special", "named", "expected"),
    [
        (["<pad>", "</s>"], {"eos_token": "</s>"}, ["</s>"]),  # config.json names <pad>.
        (["<|im_start|>", "<|endoftext|>"], {"bos_token": "<|im_start|>"}, ["<|endoftext|>"]),
        ([], {"pad_token": None}, []),  # config.json names a letter.
    ],
)
def test_the_start_is_no_stale_id_or_marker_without_a_template(tmp_path, special, named, expected):
    save_chat_model(tmp_path, all_bytes_tokenizer(special), None, **named)
    tokens = tokens_of(open_decoder(tmp_path))
    assert [tokens.texts[token] for token in tokens.start] == expected
    assert tokens.start_parameter == {"start_tokens": tokens.start}


def test_chat_needs_a_template(tiny_gpt2):
    with pytest.raises(TopicscopeError, match="no chat template"):
        read_prompt(open_decoder(tiny_gpt2), "owl?", chat=True)


def test_token_variants_are_one_word(tiny_gpt2):
    tokens = tokens_of(open_decoder(tiny_gpt2))
    spellings = tokens.whole_token_spellings(["owl"])
    assert {tokens.texts[token] for _, [token] in spellings} == {" Owl", " owl", "owl"}


@pytest.mark.parametrize(
    "build", [tiny_models.byte_level_tokenizer, tiny_models.sentencepiece_tokenizer]
)
def test_subwords_spell_a_word_as_it_stands_in_running_text(tmp_path, build):
    save_decoder(tmp_path, tokenizer=build())
    tokens = tokens_of(open_decoder(tmp_path))
    spellings = dict(tokens.subword_spellings(["sparrowhawk", "owl", "naïve"]))
    written = {word: tokens.decode(ids) for word, ids in spellings.items()}
    assert written == {"sparrowhawk": " sparrowhawk", "owl": " owl"}  # No token has an ï.
    assert len(spellings["sparrowhawk"]) > 1


@pytest.mark.parametrize(
    ("count", "lengths"), [(0, []), (1, [1]), (5, [4]), (6, [4, 2]), (8, [4, 4])]
)
def test_a_short_end_is_left_out_unless_it_is_all(count, lengths):
    assert list(map(len, cut(range(count), 4, shortest=2))) == lengths


def test_random_weights_are_called_untrained(warehouse, tiny_gpt2):
    assert "seems untrained" in details(warehouse.trace(tiny_gpt2, "owl"))["notes"][-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "EleutherAI/pythia-70m",
        "HuggingFaceTB/SmolLM2-135M",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ],
)
def test_real_models_give_the_probabilities_of_transformers(warehouse, name):
    real = Saved.__new__(Saved)
    real.model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    real.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    cases = [
        (text, real.ids(f"<|endoftext|>{text}"), word)
        for text, word in [("The colored part of the eye is the", " iris"), ("1, 2, 3, 4,", " 5")]
    ]
    if real.tokenizer.chat_template:
        question = "What is the capital of France?"
        cases.append((question, real.chat(question)["input_ids"], "The capital"))
    for text, ids, word in cases:
        rows = warehouse.trace(name, text, next=word.strip(), limit=1, top=1)
        expected = real.probability(ids, ids + real.ids(word))
        assert rows["next_token"][0].as_py() == word
        assert rows["probability"][0].as_py() == pytest.approx(expected, rel=5e-3)
        assert "untrained" not in " ".join(details(rows)["notes"])
