import cv2
import numpy as np
import pytest

from app.vision.core.resampling import Axis, Sampling, resampled


@pytest.mark.parametrize("channels", [1, 3])
def test_gives_the_bytes_of_opencvs_exact_resize(channels):
    rng = np.random.default_rng(0)
    for _ in range(150):
        columns, rows, width, height = rng.choice([1, 2, 7, 16, 33, 100, 256, 301, 768], 4).tolist()
        source = rng.integers(0, 256, (rows, columns, channels), np.uint8)
        axes = Axis(0.0, 1 / (width / columns)), Axis(0.0, 1 / (height / rows))
        samples = resampled(Sampling(source.reshape(rows, -1), channels, *axes), width, height)
        expected = cv2.resize(source, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
        assert np.array_equal(samples.ravel(), expected.ravel())


def test_repeats_the_edge():
    source = np.arange(12, dtype=np.uint8).reshape(3, 4)
    samples = resampled(Sampling(source, 1, Axis(-20.0, 1.0), Axis(0.0, 1.0, -2)), 44, 7)
    assert np.array_equal(samples, np.pad(source, ((2, 2), (20, 20)), "edge"))
