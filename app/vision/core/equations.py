"""Small linear systems, inside kernels."""

from app.vision.core.arrays import Float64_2D
from app.vision.core.kernel import borrowing


@borrowing
def solve(system: Float64_2D) -> None:
    """Of a positive definite matrix with the right-hand side as a last column, which becomes the answer."""
    for pivot in range(len(system)):
        for column in range(len(system), pivot - 1, -1):
            system[pivot, column] /= system[pivot, pivot]
        for row in range(len(system)):
            for column in range(len(system), pivot - 1 if row != pivot else len(system), -1):
                system[row, column] -= system[row, pivot] * system[pivot, column]
