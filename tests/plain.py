"""Slow, obvious twins of the fast code, written from the paper."""

import itertools
import math
import re
from collections import Counter
from contextlib import ExitStack

import numpy as np
import torch
from torch.nn import functional

EPSILON = 1e-12


def pair_scorer(documents, window=10, min_pair_count=1):
    """NPMI of any two words, from enumerating every window."""
    windows = [
        set(words[start : start + window])
        for words in map(str.split, documents)
        for start in range(max(1, len(words) - window + 1))
    ]
    singles = Counter(word for held in windows for word in held)
    pairs = Counter(pair for held in windows for pair in itertools.combinations(sorted(held), 2))

    def npmi(a, b):
        count = pairs[min(a, b), max(a, b)]
        joint = (count if count >= min_pair_count else 0) / len(windows) + EPSILON
        return math.log(joint / (singles[a] * singles[b] / len(windows) ** 2)) / -math.log(joint)

    return npmi


def star_heuristic(words, weight, edge_limits, size_limits):
    (lowest, highest), (smallest, largest) = edge_limits, size_limits
    linked = {a: {b for b in words if b != a and lowest <= weight(a, b) <= highest} for a in words}
    kept = {word for word in words if len(linked[word]) >= smallest}
    stars = {word: linked[word] & kept for word in kept if linked[word] & kept}

    def mean_score(centre):
        return round(sum(weight(centre, other) for other in stars[centre]) / len(stars[centre]), 12)

    chosen, word_sets = set(), []
    for centre in sorted(stars, key=lambda word: (-mean_score(word), word)):
        if centre not in chosen:
            free = sorted(stars[centre] - chosen, key=lambda word: (-weight(centre, word), word))
            members = {centre, *free[: largest - 1]}
            chosen |= members
            if len(members) >= smallest:
                word_sets.append(sorted(members))
    return word_sets


def mean_weight(words, weight):
    pairs = list(itertools.combinations(words, 2))
    return sum(weight(a, b) for a, b in pairs) / len(pairs)


def best_mean_weight(words, weight, size):
    return max(mean_weight(choice, weight) for choice in itertools.combinations(words, size))


MLP_OUTPUT = re.compile(r"(mlp\.c_proj|down_proj|dense_4h_to_h|fc2|fc_out|feed_forward\.w2)$")


def blocks_and_mlp_outputs(model):
    """By the names that transformers' families happen to use."""
    names = [name for name, _ in model.named_modules() if "vision" not in name]
    outputs = list(filter(MLP_OUTPUT.search, names))
    blocks = [re.match(r".*\.\d+", name)[0] for name in outputs]
    return [list(map(model.get_submodule, each)) for each in (blocks, outputs)]


def _first(output):
    return output[0] if isinstance(output, tuple | list) else output


def _with_first(output, first):
    return (first, *output[1:]) if isinstance(output, tuple | list) else first


@torch.no_grad()
def written(model, layer, neuron):
    """What a block adds to the residual stream when one neuron alone is at 1."""
    block, output = (each[layer] for each in blocks_and_mlp_outputs(model))
    seen = []

    def alone(_, inputs):
        return functional.one_hot(torch.tensor(neuron), inputs[0].shape[-1]) + 0 * inputs[0]

    def in_first_text(_, __, value):
        seen.append(value[0])
        return torch.stack([value[0], 0 * value[0]])

    with (
        block.register_forward_pre_hook(lambda _, inputs: (0 * inputs[0], *inputs[1:])),
        output.register_forward_pre_hook(alone),
        output.register_forward_hook(in_first_text),
        block.register_forward_hook(lambda _, __, value: seen.append(_first(value))),
    ):
        model.base_model(torch.tensor([[1], [1]]), use_cache=False)
    mlp_output, (with_it, without) = seen
    if not getattr(block, "do_layer_norm_before", True):
        return block.final_layer_norm(mlp_output)[None, None]
    return (with_it - without)[None]


@torch.no_grad()
def path_logits(model, path, layer, neuron):
    """One neuron's logits by transformers' own forward pass, with the residual stream replaced."""
    blocks, _ = blocks_and_mlp_outputs(model)
    if path.startswith("hi"):
        x = written(model, layer, neuron)
        applied = blocks[layer + 1 :] if path == "hi-c" else []
    else:
        x = torch.eye(model.config.get_text_config().hidden_size)[neuron][None, None]
        applied = blocks[layer:] if path == "lo-c" else [blocks[layer]]
    states = [x]
    with ExitStack() as hooks:
        for block in applied:
            for hook in (
                block.register_forward_pre_hook(lambda _, inputs: (states[-1], *inputs[1:])),
                block.register_forward_hook(lambda _, __, value: states.append(_first(value))),
            ):
                hooks.enter_context(hook)
        last = blocks[-1].register_forward_hook(lambda _, __, value: _with_first(value, states[-1]))
        hooks.enter_context(last)
        return model(torch.tensor([[1]]), use_cache=False).logits[0, 0]


def holds_plainly(concepts, number, tokens):
    """Whether a concept holds at the last of the tokens. `concepts` are dicts, by number."""
    kind, own, parts, low, high = (
        concepts[number][key] for key in ("kind", "token_ids", "parts", "low", "high")
    )
    tokens, last = list(tokens), len(tokens) - 1

    def part(index, place):
        return holds_plainly(concepts, parts[index], tokens[: place + 1])

    if kind in ("token", "class"):
        return tokens[-1] in own
    if kind == "phrase":
        return tokens[-len(own) :] == list(own)
    if kind == "position":
        restarts = [place + 1 for place in range(last) if len(parts) and part(0, place)]
        return low <= last - max(restarts, default=0) <= high
    if kind == "repetition":
        ends = range(max(last - high, low - 1), last)
        return any(tokens[end + 1 - low : end + 1] == tokens[-low:] for end in ends)
    if kind == "enclosure":
        is_inside = False
        for place in range(last + 1):
            is_inside = not part(1, place) if is_inside else part(0, place)
        return is_inside
    if kind in ("after", "context"):
        return sum(part(0, place) for place in range(max(last - high, 0), last)) >= low
    return part(0, last) and part(1, last)


def predict_plainly(concepts, weights, baseline, passages):
    """For every token, the baseline plus the {concept: weight} that hold there, cut at 0."""
    prefixes = [passage[:stop] for passage in passages for stop in range(1, len(passage) + 1)]
    sums = (
        sum(weight for number, weight in weights.items() if holds_plainly(concepts, number, prefix))
        for prefix in prefixes
    )
    return np.array([max(baseline + each, 0) for each in sums])


def longest_match(patterns, passages):
    """For every token, the weight of the longest of {token ids: weight} that ends there, or 0."""
    predicted = []
    for passage in passages:
        for stop in range(1, len(passage) + 1):
            endings = (tuple(passage[start:stop]) for start in range(max(stop - 3, 0), stop))
            predicted.append(next((patterns[key] for key in endings if key in patterns), 0.0))
    return np.array(predicted)
