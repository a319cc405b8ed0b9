import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter

from app.vision.core.suppression import keepers, peaks, suppress


@given(st.integers(0, 1000), st.sampled_from([0.11, 0.37, 0.73]))
def test_keeps_what_opencv_keeps(seed, overlap):
    rng = np.random.default_rng(seed)
    boxes, scores = rng.uniform(5, 60, (80, 4)), rng.uniform(0.1, 1, 80)
    assert suppress(boxes, scores, overlap).tolist() == list(cv2.dnn.NMSBoxes(boxes, scores, 0, overlap))


def test_a_part_goes_with_its_whole_only_when_asked():
    boxes, scores = np.array([[10, 10, 10, 10], [0, 0, 100, 100]]), np.array([0.5, 0.9])
    assert keepers(boxes, scores, 0.5).tolist() == [0, 1]
    assert keepers(boxes, scores, 0.5, of_smaller=True).tolist() == [1, 1]


def test_turned_bars_overlap_along_their_length_but_not_side_by_side():
    bars = np.array([[0, 0, 100, 10], [10, -10, 100, 10], [10, 10, 100, 10]])
    assert suppress(bars, np.array([3, 2, 1]), 0.3, angles_deg=np.full(3, 45)).tolist() == [0, 2]


def test_peaks_are_local_maxima_and_a_plateau_has_one():
    scores = np.random.default_rng(0).random((31, 45), np.float32)
    expected = np.argwhere((scores == maximum_filter(scores, 3)) & (scores > 0.8))
    assert np.array_equal(peaks(scores, 0.8)[:, 1::-1], expected)
    assert peaks(np.ones((9, 9), np.float32), 0).tolist() == [[0, 0, 1]]
