import json

import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

from topicscope import TopicscopeError
from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.models.sentence_embeddings import SentenceEmbedder

TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "owl", "rain", "fog"]
# More than one batch, in no order of length.
TEXTS = [f"fog {'owl rain ' * (7 * n % 11)}" for n in range(40)]


@pytest.fixture
def folder(tmp_path):
    transformers.BertTokenizer({t: i for i, t in enumerate(TOKENS)}).save_pretrained(tmp_path)
    torch.manual_seed(0)
    shape = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 18}
    config = transformers.BertConfig(
        vocab_size=len(TOKENS), num_hidden_layers=1, num_attention_heads=2, **shape
    )
    transformers.BertModel(config).save_pretrained(tmp_path)
    return tmp_path


def embed(folder):
    return SentenceEmbedder(open_checkpoint(str(folder)), torch.device("cpu")).embed(TEXTS)


@pytest.mark.parametrize(("trained_length", "tokens"), [(None, 16), (6, 6), (18, 18)])
def test_a_vector_is_the_mean_state_of_the_tokens_that_fit(folder, trained_length, tokens):
    if trained_length:
        settings = json.dumps({"max_seq_length": trained_length})
        (folder / "sentence_bert_config.json").write_text(settings)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    for text, vector in zip(TEXTS, embed(folder), strict=True):
        inputs = tokenizer(text, truncation=True, max_length=tokens, return_tensors="pt")
        mean = model(**inputs).last_hidden_state[0].mean(dim=0).detach()
        assert vector == pytest.approx((mean / mean.norm()).numpy(), abs=1e-5)


@pytest.mark.parametrize("pooling", ["cls", "lasttoken"])
def test_a_sentence_encoder_gives_its_own_vectors(folder, tmp_path_factory, pooling):
    saved = tmp_path_factory.mktemp("saved")
    modules = [Transformer(str(folder), max_seq_length=18), Pooling(8, pooling), Dense(8, 5)]
    model = SentenceTransformer(modules=modules, device="cpu")
    model.save(str(saved), create_model_card=False)
    assert embed(saved) == pytest.approx(model.encode(TEXTS, normalize_embeddings=True), abs=1e-5)


def test_code_in_a_checkpoint_is_never_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'touched')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Own"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(TopicscopeError, match="Could not load model"):
        embed(folder)
    assert not (folder / "touched").exists()


def test_a_whole_text_is_the_mean_of_pieces_that_fit_by_their_lengths(folder):
    embedder = SentenceEmbedder(open_checkpoint(str(folder)), torch.device("cpu"))
    words = ["owl"] * 14 + ["rain"] * 14 + ["fog"] * 3
    pieces = embedder.embed([" ".join(words[start : start + 14]) for start in (0, 14, 28)])
    mean = [14, 14, 3] @ pieces
    long, short = embedder.embed([" ".join(words), "fog fog fog"], whole=True)
    assert long == pytest.approx(mean / (mean @ mean) ** 0.5, abs=1e-5)
    assert short == pytest.approx(pieces[2], abs=1e-5)
