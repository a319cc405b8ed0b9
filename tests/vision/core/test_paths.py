import cv2
import numpy as np
import pytest

from app.vision.core.paths import Paths


def walks():
    rng = np.random.default_rng(0)
    return Paths.of([rng.integers(-1, 2, (size, 2)).cumsum(axis=0).astype(np.int32) for size in (1, 2, 3, 40, 900)])


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("tolerance_px", [0.5, 1, 4])
def test_simplified_paths_stay_within_the_tolerance_and_are_as_short_as_opencvs(closed, tolerance_px):
    for path, simpler in zip(walks().split(), walks().simplified(tolerance_px, closed).split(), strict=True):
        loop = simpler if closed else np.vstack([simpler, simpler[::-1]])
        assert max(abs(cv2.pointPolygonTest(loop, point, True)) for point in path.tolist()) <= tolerance_px + 1e-6
        assert len(simpler) <= 1.1 * len(cv2.approxPolyDP(path, tolerance_px, closed)) + 4


def test_a_path_that_would_get_too_few_points_stays_whole():
    sliver = Paths.of([np.array([(0, 0), (5, 1), (9, 0)])])
    assert (sliver.simplified(2).sizes, sliver.simplified(2, least_points=3).sizes) == (2, 3)


def test_a_long_comb_keeps_its_teeth():
    comb = np.column_stack([np.arange(300_000), np.arange(300_000) % 2 * 9])
    assert Paths.of([comb]).simplified(0.5, closed=False).sizes == len(comb)


def test_chosen_paths_and_their_perimeters():
    chosen = walks().chosen(np.array([3, 0]))
    assert [path.tolist() for path in chosen.split()] == [walks().split()[path].tolist() for path in (3, 0)]
    assert chosen.perimeters() == pytest.approx([cv2.arcLength(path, True) for path in chosen.split()])
