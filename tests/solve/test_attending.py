import pytest
import torch

from topicscope.solve.attending import mix_values, score_keys


@pytest.mark.parametrize("shared_heads", [1, 2, 6])
def test_it_equals_torchs_attention(shared_heads):
    torch.manual_seed(0)
    queries = 3 * torch.randn(4, 6, 1, 10)
    keys, values = torch.randn(2, 4, shared_heads, 9, 10).bfloat16()
    expected = torch.nn.functional.scaled_dot_product_attention(
        queries, keys[:, :, :7].float(), values[:, :, :7].float(), scale=1, enable_gqa=True
    )
    keys, values = (each.transpose(1, 2).view(torch.uint16).numpy() for each in (keys, values))
    shares = torch.tensor(score_keys(queries[:, :, 0].numpy(), keys, 7)).softmax(dim=2)
    assert mix_values(shares.numpy(), values) == pytest.approx(expected[:, :, 0], abs=1e-5)
