"""Train a small top-k autoencoder on GPT-2's residual stream, and save it with SAELens.

python -m benchmarks.small_autoencoder TEXTS.parquet FOLDER
"""

import sys
from pathlib import Path

import pyarrow.parquet as pq
import torch
from sae_lens import TopKSAE, TopKSAEConfig
from torch import Tensor
from torch.nn import functional

from topicscope.ingest.models.decoder import Decoder, open_decoder
from topicscope.ingest.models.devices import CPU
from topicscope.ingest.models.forward_pass import ForwardPass

LAYER, FEATURES, TOP_K = 7, 2_048, 16
PASSAGES, LENGTH = 1_000, 48
STEPS, BATCH = 600, 512


@torch.no_grad()
def residual_stream(texts: list[str]) -> Tensor:
    """Before block LAYER, on the start of each text."""
    checkpoint = open_decoder("gpt2")
    reader = Decoder(checkpoint, CPU)
    passages = [reader.tokens.ids(text[: 10 * LENGTH])[:LENGTH] for text in texts]
    found = []
    for start in range(0, len(passages), 32):
        forward = ForwardPass(reader, passages[start : start + 32])
        for layer in range(LAYER):
            forward.run_block(layer, slice(0))
        found += forward.hidden.split([1 + len(each) for each in passages[start : start + 32]])
    return torch.cat([rows[1:] for rows in found])


def train(inputs: Tensor) -> dict[str, Tensor]:
    """Each feature starts as one of the inputs, which spares most of the training."""
    torch.manual_seed(0)
    mean = inputs.mean(dim=0)
    decoder = functional.normalize(inputs[torch.randperm(len(inputs))[:FEATURES]] - mean)
    weights = {"W_enc": 0.2 * decoder, "W_dec": decoder, "b_enc": torch.zeros(FEATURES)}
    optimizer = torch.optim.Adam([each.requires_grad_() for each in weights.values()], 2e-3)
    for _ in range(STEPS):
        x = inputs[torch.randint(len(inputs), [BATCH])] - mean
        kept = (x @ weights["W_enc"].T + weights["b_enc"]).topk(TOP_K)
        rebuilt = functional.embedding_bag(
            kept.indices, decoder, per_sample_weights=kept.values.relu(), mode="sum"
        )
        optimizer.zero_grad()
        (rebuilt - x).square().mean().backward()
        optimizer.step()
        decoder.data = functional.normalize(decoder.data)
    return weights | {"W_enc": weights["W_enc"].T.contiguous(), "b_dec": mean}


def main(source: Path, folder: Path) -> None:
    texts = pq.read_table(source, columns=["text"])[0][:PASSAGES].to_pylist()
    autoencoder = TopKSAE(TopKSAEConfig(d_in=768, d_sae=FEATURES, k=TOP_K))
    autoencoder.cfg.metadata.model_name = "gpt2-small"
    autoencoder.cfg.metadata.hook_name = f"blocks.{LAYER}.hook_resid_pre"
    autoencoder.load_state_dict(train(residual_stream(texts)))
    autoencoder.save_model(folder)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
