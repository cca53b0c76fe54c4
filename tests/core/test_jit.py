"""Kernels that skip numba's dispatch."""

from typing import NamedTuple

import numpy as np

from hetric.core.jit import fixed_types_and_columns, in_place


class Columns(NamedTuple):
    values: np.ndarray


@fixed_types_and_columns
@in_place
def last(scale, columns):
    return scale * columns.values[-1]


def test_a_callers_columns_are_read_by_their_own_type_and_stride():
    assert last(2, Columns(np.array([1, 2, 3], np.uint32))) == 6
    assert last(2, Columns(np.array([1, 2, 3], np.uint32)[::2])) == 6
    assert last(2, Columns(np.array([1, 2.5], np.float32))) == 5
