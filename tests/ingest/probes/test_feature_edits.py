"""An autoencoder's features in `trace`, `ablate` and `steer`, against plain hooks."""

import pytest
import torch

import topicscope
from tests.ingest.models.test_features import build
from tests.ingest.probes.conftest import Plain

pytestmark = pytest.mark.slow  # Importing SAELens takes seconds.

TEXT, TWIN = " owl hawk tax", " rain hawk tax"
# In Gemma 2, a norm lies between the last two.
PLACES = {
    "hook_resid_pre": "model.layers.0",
    "hook_resid_post": "model.layers.1",
    "mlp.hook_out": "model.layers.1.mlp",
    "hook_mlp_out": "model.layers.1.post_feedforward_layernorm",
}


@pytest.mark.parametrize("site", PLACES)
def test_features_are_patched_removed_and_dosed(warehouse, tmp_path, site):
    plain, coder = Plain(tmp_path / "tiny", "gemma2"), build(f"blocks.1.{site}")
    coder.save_model(folder := tmp_path / "sae")
    module, seen = plain.model.get_submodule(PLACES[site]), []

    def run(text, change=lambda values: 0 * values):
        def hook(_, __, x):
            seen.append(coder.encode(x[:, 1:]))
            x[:, 1:] += change(seen[-1]) @ coder.W_dec

        with module.register_forward_hook(hook):
            return plain.run(plain.ids(text))[1]

    [word], ids = plain.ids(" loan"), plain.ids(TEXT)
    before, _, on_twin = run(TEXT), run(TWIN), seen[-1]
    rows = warehouse.trace(plain.folder, TEXT, next="loan", against=TWIN, directions=folder)
    first = rows.to_pylist()[0]
    only = torch.arange(len(coder.W_dec)) == first["neuron"]
    patched = run(TEXT, lambda values: (on_twin - values) * only)
    assert first["measured"] == pytest.approx((before - patched)[-1, word].item(), abs=1e-4)
    assert first["layer"] == 1 and first["contribution"] > 0 and abs(first["measured"]) > 1e-3

    settings = {"examples": [TEXT], "passages": 2, "directions": folder}
    removed = warehouse.ablate(plain.folder, neurons=rows[:1], **settings)
    expected = (before - run(TEXT, lambda values: -values * only))[range(3), ids].mean().item()
    assert removed["loss_change"][0].as_py() == pytest.approx(expected, abs=1e-4)

    steered = warehouse.steer(plain.folder, TEXT, toward="owl", strength=5, directions=folder)
    assert steered["text"][:8] != steered["text"][8:]
    assert all(name.startswith("1.") for name in topicscope.details(steered)["doses"])
    for edit, result in ((topicscope.ablated, rows), (topicscope.steered, steered)):
        with pytest.raises(topicscope.TopicscopeError, match="neurons are needed"):
            edit(plain.model, result)
