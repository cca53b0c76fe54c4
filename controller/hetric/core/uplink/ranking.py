"""Sorting for kernels that may not allocate."""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import inner


@inner
def sort_by(keys: NDArray[np.float64], items: NDArray[np.intp]) -> None:
    """Put `items` in order of `keys[item]`, and then of themselves. It is Shell's sort, which suits few items."""
    gap = 1
    while gap < len(items) // 4:
        gap = 3 * gap + 1
    while gap:
        for at in range(gap, len(items)):
            item, place = items[at], at
            while place >= gap and (keys[items[place - gap]], items[place - gap]) > (keys[item], item):
                items[place] = items[place - gap]
                place -= gap
            items[place] = item
        gap //= 3
