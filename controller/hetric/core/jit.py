"""The decorators for numba kernels."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache, wraps
from operator import attrgetter
from typing import Any, cast

import numba
import numpy as np

_DTYPE = attrgetter("dtype")
Record = Any
"""One element of a structured array. Inside a kernel its fields are attributes, and writing one changes the array."""


@cache
def _digest(module_name: str) -> str:
    """Identifies a module's source together with that of every module whose kernels it imports."""
    module = sys.modules[module_name]
    callees = {value.__module__ for value in vars(module).values() if numba.extending.is_jitted(value)} - {module_name}
    text = inspect.getsource(module) + "".join(map(_digest, sorted(callees)))
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _compile[F: Callable[..., Any]](function: F, **options: object) -> F:
    # numba's cache notices a change to a kernel's own file only, and would keep running an old copy of a callee.
    function.__qualname__ += f"_{_digest(function.__module__)}"
    try:
        return cast(F, numba.njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # No folder is writable, so compile at every start.
        return cast(F, numba.njit(error_model="numpy", **options)(function))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use and cache the result on disk. Division by zero gives infinity, as in numpy."""
    return _compile(function)


def in_place[F: Callable[..., Any]](function: F) -> F:
    """A kernel that allocates nothing. It counts no references, which makes each array cheaper to pass."""
    return _compile(function, _nrt=False)


def inner[F: Callable[..., Any]](function: F) -> F:
    """A kernel that only other kernels call. It counts no references, so it may neither allocate nor return arrays."""
    return _compile(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """An inner kernel that is always compiled into its caller, so that what a loop does not change is computed once."""
    return _compile(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, forceinline=True)


def fixed_types[**P, R](compiled: Callable[P, R]) -> Callable[P, R]:
    """Call a kernel without working out its arguments' types, which takes about 0.2 microseconds an array.

    Every call must pass the types of the first, so it is only for arrays that the controller itself has made.
    """
    entry: Any = None

    @wraps(compiled, updated=())
    def call(*arguments: P.args, **_: P.kwargs) -> R:
        nonlocal entry
        entry = entry or cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))
        result: R = entry(*arguments)
        return result

    return call


def fixed_types_and_columns[**P, R](compiled: Callable[P, R]) -> Callable[P, R]:
    """The same where the last argument is a named tuple of a caller's columns, of any element type and stride."""
    entries: dict[object, Any] = {}

    @wraps(compiled, updated=())
    def call(*arguments: P.args, **_: P.kwargs) -> R:
        columns: Any = arguments[-1]
        if (entry := entries.get(dtypes := tuple(map(_DTYPE, columns)))) is None:
            strided = type(columns)(*(np.empty(4, dtype)[::2] for dtype in dtypes))
            entry = entries[dtypes] = cast(Any, compiled).compile(tuple(map(numba.typeof, (*arguments[:-1], strided))))
        result: R = entry(*arguments)
        return result

    return call
