"""The paper's four paths from a neuron to the unembedding."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.readout import Write


def unembedding_of(decoder: Decoder) -> Tensor:
    """[tokens, width]. Any bias of the logits is its last column."""
    weights, bias = decoder.head.unembedding(), decoder.head.bias
    return weights if bias is None else torch.column_stack([weights, bias])


def path_outputs(
    decoder: Decoder,
    path: str,
    layer: int,
    neurons: np.ndarray,
    *,
    centered: bool = False,
    directions: np.ndarray | None = None,
) -> Tensor:
    """[neurons, width]: what each neuron's path hands to `unembedding_of(decoder)`.

    The paper's projection sends the neuron on together with every bias. The centred one keeps only
    the difference that the neuron makes, and takes it through the linear part of each last norm.
    """
    depth, width = decoder.anatomy.layers, decoder.anatomy.residual_size
    indices = torch.tensor(neurons, dtype=torch.int64)
    rest, write = torch.zeros(width, device=decoder.device), Write()
    if directions is not None:
        own, layers = torch.tensor(directions, device=decoder.device), range(0)
    elif path.startswith("hi"):
        own, rest = decoder.output_weights(layer, indices), decoder.output_bias(layer)
        write = decoder.writes[layer]
        layers = range(layer + 1, depth if path == "hi-c" else layer + 1)
    else:
        own = functional.one_hot(indices, width).to(rest)
        layers = range(layer, depth if path == "lo-c" else layer + 1)

    x = write(torch.cat([own + rest, rest[None]]) if centered else own + rest)
    x = decoder.lone_positions.run(layers, x)
    norm = decoder.head.norm
    x = norm.direction(x[:-1] - x[-1] if layers else write.direction(own)) if centered else norm(x)
    return x if decoder.head.bias is None else functional.pad(x, (0, 1), value=float(not centered))
