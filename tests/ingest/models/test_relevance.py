import pytest
import torch

from tests.tiny_models import CONFIGS, MORE_CONFIGS, random_decoder
from topicscope.ingest.models.edits import attention_outputs, blocks_of
from topicscope.ingest.models.relevance import relevance_rules


@pytest.mark.parametrize("family", CONFIGS | MORE_CONFIGS)
def test_without_biases_the_rules_share_out_exactly_the_output(family):
    """The model is then linear in its input, so input x gradient sums to what it puts out."""
    model = random_decoder(family, 50).requires_grad_(False)
    for name, parameter in model.named_parameters():
        parameter *= not name.endswith("bias")
    ids, inputs = torch.tensor([[3, 9, 27, 4, 12]]), []

    def keep(_, arguments):
        inputs.append(arguments[0].detach().requires_grad_())
        return inputs[-1], *arguments[1:]

    def run():
        output = model.base_model(ids, use_cache=False).last_hidden_state[0, -1, 5]
        return output.item(), (torch.autograd.grad(output, inputs[-1])[0] * inputs[-1]).sum().item()

    blocks_of(model)[0].register_forward_pre_hook(keep)
    with relevance_rules(model):
        output, shared_out = run()
    plain_output, by_plain_gradient = run()
    assert output == pytest.approx(plain_output, abs=1e-6)
    assert shared_out == pytest.approx(output, rel=1e-3)
    assert by_plain_gradient != pytest.approx(output, rel=1e-3)

    modules, heads = attention_outputs(model)
    assert (list(modules), heads) == ([1] if family == "lfm2" else [0, 1, 2], 4)
