"""The attention that each word of a typed text receives: Figure 2 of Talebpour et al."""

import numpy as np
import pyarrow as pa

from topicscope.ingest.attention.encoder import Encoder, load_encoder
from topicscope.ingest.attention.passages import cut_sentence
from topicscope.ingest.models.devices import device_lock, pick_device
from topicscope.ingest.models.encoders import open_encoder
from topicscope.ingest.readers.sentences import split_sentences, word_spans
from topicscope.warehouse.errors import TopicscopeError, require_between


def load_model(model: str, device: str | None = None, weights_hash: str | None = None) -> Encoder:
    """A hub name or folder, loaded once for any number of texts. A run's hash pins its weights."""
    checkpoint = open_encoder(model)
    if weights_hash and checkpoint.model.weights_hash != weights_hash:
        raise TopicscopeError(
            f"The weights at {model} differ from those that the run read. "
            "Restore them, or run `topicscope attention` on the new ones."
        )
    return load_encoder(checkpoint, pick_device(device))


def received_attention(encoder: Encoder, text: str, layer: int | None = None) -> pa.Table:
    """sentence (from 1), word, layer and attention, for each word in the order of the text.

    attention is the mean over heads, over every token that attends, and over the word's pieces.
    `layer` defaults to the last but one, as in the paper.
    """
    require_between("layer", layer, 0, encoder.layers - 1)
    layer = max(encoder.layers - 2, 0) if layer is None else layer
    # Bytes of a command line that are not UTF-8 arrive as surrogates, which tokenisers refuse.
    sentences = split_sentences(text.encode(errors="replace").decode())
    with device_lock(encoder.device):
        weighed = [_weigh_sentence(encoder, sentence, layer) for sentence in sentences]
    rows = [
        {"sentence": number, "word": word, "layer": layer, "attention": attention}
        for number, words in enumerate(weighed, 1)
        for word, attention in words
    ]
    if not rows:
        raise TopicscopeError("The text has no words. Give a sentence.")
    return pa.Table.from_pylist(rows)


def _weigh_sentence(encoder: Encoder, sentence: str, layer: int) -> list[tuple[str, float]]:
    tokenizer = encoder.tokenizer
    [encoding] = tokenizer.encode([sentence])
    spans = word_spans(sentence)
    received = np.zeros(len(spans))
    numbers = range(len(spans))
    for passage in cut_sentence(encoding, spans, numbers, tokenizer.max_pieces, len(encoding)):
        [attention], mask = encoder.attention([passage], [layer])
        words, pooling = encoder.pooling([passage], mask.shape[1])
        received[words[0]] += (pooling[0] @ attention[0].mean(0)).cpu().numpy()
    return [
        (sentence[slice(*span)], float(weight))
        for span, weight in zip(spans, received, strict=True)
    ]
