"""Linear algebra on one small matrix. Through numpy a refit takes 0.3 ms and may wake BLAS threads: a slot is late."""

import math

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import inlined, inner, kernel

type Matrix = NDArray[np.float64]

MAX_SWEEPS = 12
NEGLIGIBLE = 1e-2
"""Beside the fit's ridge, which is 1."""


@inlined
def _rotate(matrix: Matrix, first: int, second: int, cosine: float, sine: float) -> None:
    """Two rows."""
    for column in range(matrix.shape[1]):
        a, b = matrix[first, column], matrix[second, column]
        matrix[first, column], matrix[second, column] = cosine * a - sine * b, sine * a + cosine * b


@inner
def _diagonalise(matrix: Matrix, axes: Matrix) -> None:
    """Jacobi's method: leaves the eigenvalues on the diagonal, and turns the identity `axes` into their rows."""
    for _ in range(MAX_SWEEPS):
        turned = False
        for first in range(len(matrix)):
            for second in range(first):
                off, one, other = matrix[first, second], matrix[first, first], matrix[second, second]
                if not abs(off) > NEGLIGIBLE:
                    continue
                turned, gap = True, (other - one) / (2 * off)
                tangent = math.copysign(1.0, gap) / (abs(gap) + math.sqrt(1 + gap * gap))
                cosine = 1 / math.sqrt(1 + tangent * tangent)
                _rotate(matrix, first, second, cosine, tangent * cosine)
                _rotate(axes, first, second, cosine, tangent * cosine)
                matrix[first, first], matrix[second, second] = one - tangent * off, other + tangent * off
                matrix[first, second] = matrix[second, first] = 0.0
                for row in range(len(matrix)):
                    matrix[row, first], matrix[row, second] = matrix[first, row], matrix[second, row]
        if not turned:
            return


@inner
def _is_definite(matrix: Matrix, slack: float, factor: Matrix) -> bool:
    """Whether no eigenvalue is below `-slack`, which is when Cholesky's method succeeds."""
    for row in range(len(matrix)):
        for column in range(row + 1):
            left = matrix[row, column] + slack * (row == column)
            for earlier in range(column):
                left -= factor[row, earlier] * factor[column, earlier]
            if row == column and not left > 0:
                return False
            factor[row, column] = math.sqrt(left) if row == column else left / factor[column, column]
    return True


@kernel
def add_shortfall(symmetric: Matrix, total: Matrix) -> None:
    """Add to `total` the least that would make `symmetric` positive semidefinite. It overwrites `symmetric`."""
    size = len(symmetric)
    if _is_definite(symmetric, NEGLIGIBLE, np.empty((size, size))):
        return
    axes = np.zeros((size, size))
    for at in range(size):
        axes[at, at] = 1.0
    _diagonalise(symmetric, axes)
    for at in range(size):
        for row in range(size if symmetric[at, at] < 0 else 0):
            for column in range(size):
                total[row, column] -= symmetric[at, at] * axes[at, row] * axes[at, column]


@inner
def solve(matrix: Matrix, vector: NDArray[np.float64]) -> None:
    """Gaussian elimination in place, leaving the solution in `vector`. A positive definite system needs no pivoting."""
    size = len(vector)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = matrix[row, pivot] / matrix[pivot, pivot]
            vector[row] -= factor * vector[pivot]
            for column in range(pivot, size):
                matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            vector[row] -= matrix[row, column] * vector[column]
        vector[row] /= matrix[row, row]
