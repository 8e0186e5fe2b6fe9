"""Gradients of a model that is made linear around its input, as in relevance propagation.

The rules are those of RelP (Arora et al., arXiv 2601.22594). They leave every value as it was:

- A norm's divisor and the attention pattern are constants.
- An activation f(z) is z times the constant f(z) / z.
- Each factor of a gated product gets half.

They apply to torch's operations as a model calls them, so they need no knowledge of its family.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

# What computes an attention pattern, the divisor of a norm that is written out, or a plain gate.
CONSTANTS = {"softmax", "rsqrt", "sqrt", "pow", "__pow__", "sigmoid"}
PRODUCTS = {"mul", "__mul__"}
ACTIVATIONS = {"gelu", "silu", "relu"}
# Such a module may compute its function in many steps, or bring its own gradient.
ACTIVATION_MODULE = re.compile(r"(?i)(ge|si|re|ie)lu|activation|mish")


@contextmanager
def relevance_rules(model: nn.Module) -> Iterator[None]:
    """What the model computes within the block has its gradients by the rules."""
    with ExitStack() as stack:
        for module in model.modules():
            is_leaf = next(module.children(), None) is None
            if is_leaf and ACTIVATION_MODULE.search(type(module).__name__):
                stack.enter_context(module.register_forward_hook(_after_activation))
        stack.enter_context(_Rules())
        yield


class _Rules(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        name, options = getattr(function, "__name__", ""), options or {}
        if name == "scaled_dot_product_attention":
            arguments = (arguments[0].detach(), arguments[1].detach(), *arguments[2:])
        result = function(*arguments, **options)
        if not _has_gradient(result):
            return result
        if name in CONSTANTS:
            return result.detach()
        if name in ACTIVATIONS:
            return _as_ratio(arguments[0], result)
        if name in PRODUCTS and all(map(_has_gradient, arguments)):
            return _with_gradient_of(result / 2, result)
        if name in ("layer_norm", "rms_norm"):
            linear = _linear_norm(name == "layer_norm", *arguments, **options)
            return _with_gradient_of(linear, result)
        return result


def _after_activation(_: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return _as_ratio(inputs[0], output) if inputs[0].shape == output.shape else output


def _as_ratio(z: Tensor, output: Tensor) -> Tensor:
    return _with_gradient_of(z * (output / z).detach().nan_to_num(0, 0, 0), output)


def _linear_norm(
    is_centered: bool,
    x: Tensor,
    shape: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    axes = tuple(range(-len(shape), 0))
    x = x - x.mean(dim=axes, keepdim=True) if is_centered else x
    x = x * (x.detach().square().mean(dim=axes, keepdim=True) + (eps or 1e-7)).rsqrt()
    return x if weight is None else x * weight


def _with_gradient_of(linear: Tensor, value: Tensor) -> Tensor:
    return value.detach() + (linear - linear.detach())


def _has_gradient(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad
