"""The one decorator for numba kernels."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba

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
