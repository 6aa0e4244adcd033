"""The cache of compiled PyTensor functions.

Objectives here are a few dozen operations on whole columns, so PyTensor's NumPy linker runs them
near native speed and needs no compiler. Only NUTS, with its many tiny gradients, pays for Numba.
"""

import functools
import importlib
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

Tensor = Any  # a symbolic PyTensor variable
Graph = tuple[Sequence[Tensor], Sequence[Tensor]]  # inputs and outputs

# PyTensor's rewrites change process-wide settings, so only one thread may compile at a time.
COMPILE_LOCK = threading.RLock()


class _TensorModule:
    """`pytensor.tensor`, imported on first use: a fitted model predicts without it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("pytensor.tensor"), name)


pt: Any = _TensorModule()


def softplus(x: Tensor) -> Tensor:
    """`pt.softplus` has no NumPy counterpart, so this linker would loop over it in Python."""
    return pt.elemwise.Elemwise(pt.softplus.scalar_op, nfunc_spec=("scipy.special.softplus", 1, 1))(x)


def once[Result](build: Callable[..., Result]) -> Callable[..., Result]:
    """Cache what `build` compiles, for each tuple of options, so that threads never build it twice."""
    cached = functools.cache(build)

    @functools.wraps(build)
    def locked(*options: Hashable) -> Result:
        with COMPILE_LOCK:
            return cached(*options)

    return locked


def compiled(build: Callable[..., Graph]) -> Callable[..., Callable[..., Any]]:
    """Decorate a function from options to a graph; `build(*options)(*arrays)` then evaluates it.

    Data are inputs of the graph, so one compilation serves every size.
    """

    @once
    @functools.wraps(build)
    def compile_graph(*options: Hashable) -> Callable[..., Any]:
        import pytensor

        # Without `cxx`, PyTensor does not wait for a C compiler to fold constants.
        with pytensor.config.change_flags(cxx=""):
            inputs, outputs = build(*options)
            function = pytensor.function(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")
        lock = threading.Lock()  # a compiled function keeps its working arrays in itself

        def call(*arrays: Any) -> Any:
            with lock:
                return function(*arrays)

        return call

    return compile_graph
