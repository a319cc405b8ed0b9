from typing import NamedTuple

import numba
import numpy as np

from app.vision.core.arrays import Float32_2D, Int32_1D
from app.vision.core.kernel import KERNELS, inlined, kernel, signature


class Picks(NamedTuple):
    rows: Int32_1D
    gain: np.float32


@inlined
def doubled(value):
    return 2 * value


def test_annotations_give_the_signature_that_a_call_uses():
    @kernel
    def total(values: Float32_2D, picks: Picks, at: tuple[int, int], offset: float, negate: bool) -> float:
        return (-1 if negate else 1) * doubled(values[picks.rows[at[0]], at[1]] * picks.gain + offset)

    KERNELS.remove(total)
    arguments = np.eye(2, dtype=np.float32), Picks(np.ones(1, np.int32), np.float32(3)), (0, 1), 0.5, True
    assert total(*arguments) == -7
    assert signature(total) == tuple(map(numba.typeof, arguments))
