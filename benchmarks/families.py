"""Which of transformers' causal language models are taken, each tried as a tiny random one.

python -m benchmarks.families [MODEL_TYPE...]
"""

import re
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from tests.tiny_models import GROUPED, random_decoder, save_decoder
from topicscope import TopicscopeError
from topicscope.ingest.models.anatomy import read_anatomy
from topicscope.ingest.models.decoder import Decoder, open_decoder
from topicscope.ingest.models.devices import CPU
from topicscope.ingest.models.writing import write

TOKENS = 400
TINY = GROUPED | {
    "num_hidden_layers": 4,
    "num_key_value_heads": 4,
    "hidden_size": 32,
    "head_dim": 8,
    "rotary_dim": 4,
    "num_layers": 4,
    "attention_types": [[["global", "local"], 2]],
    "ffn_dim": 40,
    "vocab_size": TOKENS,
    "vocab_size_per_layer_input": TOKENS,
}


def outcome(family: str, folder: Path) -> str:
    """The layout that it is read in, or why it is refused."""
    usual = transformers.CONFIG_MAPPING[family]
    try:
        refusal = read_anatomy(usual().to_dict())
        if isinstance(refusal, str) and "rejects" not in refusal:
            return "refused: " + " ".join(re.sub(r"\(.*\)|'.*'", "", refusal).split()[:9])
        if "text_config" in usual.sub_configs:
            return "not tried: a text model inside a larger one"
        known = {*usual().to_dict(), *usual.attribute_map}
        sizes = {name: value for name, value in TINY.items() if name in known}
        if read_anatomy({"model_type": family, **sizes}).parameters > 3e7:
            return "not tried: no tiny configuration"
        model = random_decoder(family, TOKENS, **sizes)
        expected = model(torch.tensor([[0, 5, 6]]), use_cache=False).logits[0, -1].log_softmax(0)
        save_decoder(folder, model=model)
    except Exception:
        return "not tried: no tiny configuration"
    try:
        decoder = Decoder(open_decoder(folder), CPU)
    except TopicscopeError as error:
        return "refused: " + " ".join(str(error).split()[2:11])
    written = torch.tensor(write(decoder, [[0, 5], [0, 6]], 3, lambda _, logits: logits.argmax(1)))
    whole = torch.cat([torch.tensor([[0, 5], [0, 6]]), written], dim=1)
    assert written.equal(model(whole, use_cache=False).logits[:, 1:-1].argmax(2)), "other samples"
    found = decoder.next_token([5, 6], opening=[0])
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)
    return f"taken, {decoder.layout}"


def main() -> None:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    families = defaultdict(list)
    for family in sys.argv[1:] or MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        with tempfile.TemporaryDirectory() as folder:
            try:
                families[outcome(family, Path(folder))].append(family)
            except Exception as error:
                families[f"FAILED: {error!r:.150}"].append(family)
    for result, names in sorted(families.items()):
        print(f"{result} ({len(names)}): {', '.join(names)}")


if __name__ == "__main__":
    main()
