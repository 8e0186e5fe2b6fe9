"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable)


def kernel(function: F) -> F:
    """Compile with Numba, cached on disk. Without the GIL, plain threads run kernels in parallel.

    Numba's cache watches only the file that defines a kernel, so a kernel calls only kernels of
    its own file. Users wait for the first compile, and it takes a second or two more for each use
    of np.diff, a sort or the assignment of an array to a slice. So kernels use loops for those.
    """
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def summing_kernel(function: F) -> F:
    """A kernel whose sums may be taken in any fixed order, which lets them use vector registers."""
    fastmath = {"reassoc", "contract"}
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)(function)


def _bit_instruction(name: str) -> Any:
    """An LLVM bit operation on a uint64, callable inside kernels. Numba offers none."""

    def declare(context: Any, bits: Any) -> tuple[Any, Callable]:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            if name == "cttz":
                return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))
            return builder.ctpop(arguments[0])

        return numba.int64(numba.uint64), emit

    return intrinsic(declare)


lowest_bit = _bit_instruction("cttz")
count_bits = _bit_instruction("ctpop")
