"""Turns a caller's sequences into the typed columns that the uplink's messages are made of."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hetric.core.errors import InvalidArgument

U64, I64, U32, F32, BOOL = map(np.dtype, (np.uint64, np.int64, np.uint32, np.float32, np.bool_))
EMPTY: dict[np.dtype[Any], NDArray[Any]] = {dtype: np.empty(0, dtype) for dtype in (U64, I64, U32, F32, BOOL)}


def as_column(values: ArrayLike | None, dtype: np.dtype[Any], field: str) -> NDArray[Any]:
    if values is None:
        return EMPTY[dtype]
    if type(values) is np.ndarray and values.dtype == dtype and values.ndim == 1 and values.flags.carray:
        return values
    try:
        with np.errstate(all="ignore"):
            column: NDArray[Any] = np.array(values, dtype, order="C")
        exact = dtype is F32 or np.array_equal(column, values)
    except TypeError, ValueError, OverflowError:
        exact = False
    if not exact or column.ndim != 1:
        kind = f"whole numbers from {np.iinfo(dtype).min} to {np.iinfo(dtype).max}" if dtype.kind in "ui" else "numbers"
        raise InvalidArgument(f"{field}: expected a flat list of {'booleans' if dtype is BOOL else kind}")
    return column


def as_counter(value: int, field: str) -> int:
    if type(value) is int and 0 <= value < 2**64:
        return value
    return int(as_column([value], U64, field)[0])


def mismatch(part: object, prefix: str, count: int, required: int = 1) -> InvalidArgument:
    """Names the first column whose length is wrong. The first `required` of `_COLUMNS` may not be empty."""
    for position, name in enumerate(getattr(part, "_COLUMNS", ())):
        length = len(getattr(part, name))
        if length != count and (length or position < required):
            break
    return InvalidArgument(f"{prefix}.{name}: has {length} entries, but {prefix}.ue_id has {count}")


class Message:
    __slots__: tuple[str, ...] = ()

    def content(self) -> object:
        """A value that is equal for equal messages, and stays so if the caller reuses its arrays."""
        return [getattr(self, name).tobytes() for name in self.__slots__]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.content() == other.content()

    def __repr__(self) -> str:
        values = ((name, getattr(self, name)) for name in self.__slots__)
        shown = (f"{name}={value.tolist() if isinstance(value, np.ndarray) else value}" for name, value in values)
        return f"{type(self).__name__}({', '.join(shown)})"
