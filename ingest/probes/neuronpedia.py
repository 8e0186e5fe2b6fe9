"""A trace's circuit as an attribution graph, in the JSON of Neuronpedia and circuit-tracer."""

import json
import re
from typing import Any

# What their viewers draw as a feature that can be opened, whatever made it.
FEATURE_TYPE = "cross layer transcoder"


def graph_json(circuit: dict[str, Any], verdict: str) -> str:
    """A head has no `feature`, since its number would be taken for a neuron's."""
    tokens, top = circuit["tokens"], str(circuit["layers"])
    nodes = {
        f"token {at}": _node("E", token_id, at, "embedding", token)
        for at, (token_id, token) in enumerate(zip(circuit["token_ids"], tokens, strict=True))
    }
    for each in circuit["nodes"]:
        name = ": ".join(filter(None, [each["id"], each["label"]]))
        number = f"h{each['number']}" if each["kind"] == "head" else each["number"]
        node = _node(str(each["layer"]), number, each["position"], FEATURE_TYPE, name)
        nodes[each["id"]] = node | {key: each[key] for key in ("activation", "measured")}
    output = f'Output "{circuit["word"]}" (p={circuit["probability"]:.3f})'
    nodes["output"] = _node(top, circuit["word_id"], len(tokens) - 1, "logit", output) | {
        "token_prob": circuit["probability"],
        "is_target_logit": True,
    }
    slug = re.sub("[^a-z0-9]+", "-", f"trace {circuit['prompt'][-40:]} {circuit['word']}".lower())
    graph = {
        "metadata": {
            "slug": slug.strip("-"),
            "scan": circuit["model"].rpartition("/")[2],
            "prompt_tokens": tokens,
            "prompt": circuit["prompt"],
            "info": {"description": verdict, "generator": {"name": "topicscope"}},
        },
        "qParams": {"pinnedIds": [], "supernodes": [], "linkType": "both", "clickedId": ""},
        "nodes": list(nodes.values()),
        "links": [
            link | {end: nodes[link[end]]["node_id"] for end in ("source", "target")}
            for link in circuit["links"]
        ],
    }
    return json.dumps(graph, indent=1) + "\n"


def _node(layer: str, feature: int | str, position: int, kind: str, label: str) -> dict[str, Any]:
    return {
        "node_id": f"{layer}_{feature}_{position}",
        "feature": feature if isinstance(feature, int) else None,
        "layer": layer,
        "ctx_idx": position,
        "feature_type": kind,
        "jsNodeId": f"{layer}_{feature}-{position}",
        "clerp": label,
    }
