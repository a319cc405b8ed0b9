import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import color, data, measure

from app.vision.describe.huffman import huffman_code
from app.vision.describe.statistics import StatisticsOptions, describe_statistics


def test_agrees_with_numpy_across_bands():
    grey = np.tile(data.camera(), (3, 1))
    result, levels = describe_statistics(grey, StatisticsOptions(bins=10)), grey.astype(float)
    assert (result.mean, result.deviation, result.median) == pytest.approx((grey.mean(), grey.std(), np.median(grey)))
    assert result.entropy == pytest.approx(measure.shannon_entropy(grey))
    assert result.entropy <= result.huffman.bits_per_pixel < result.entropy + 0.1
    assert result.histograms.grey == result.histograms.red == np.histogram(grey, 10, (0, 256))[0].tolist()
    steps = np.concatenate([np.diff(levels, axis=axis).ravel() for axis in (0, 1)])
    assert result.contrast.local == pytest.approx(np.abs(steps).mean() / 255)
    magnitudes = np.hypot(*np.gradient(levels))[1:-1, 1:-1] + 0.5
    assert result.histograms.gradient_magnitude == np.histogram(magnitudes // 1, 10, (0, 256))[0].tolist()


def test_colour_histograms():
    photo = data.chelsea()
    histograms = describe_statistics(photo, StatisticsOptions(bins=8)).histograms
    assert histograms.blue == np.histogram(photo[..., 2], 8, (0, 256))[0].tolist()
    for name, channel in zip(("hue", "saturation", "value"), color.rgb2hsv(photo).T, strict=True):
        assert getattr(histograms, name) == pytest.approx(np.histogram(channel, 8, (0, 1))[0], abs=0.01 * channel.size)


def test_orientation_is_counter_clockwise():
    y, x = np.indices((20, 20))
    result = describe_statistics(np.uint8(100 + 7 * x - 4 * y), StatisticsOptions())
    assert np.flatnonzero(result.histograms.gradient_orientation).tolist() == [30 // 5]


def test_one_black_pixel():
    result = describe_statistics(np.zeros((1, 1), np.uint8), StatisticsOptions())
    assert (result.entropy, result.contrast.michelson, result.huffman.code) == (0, 0, {0: "0"})


def test_huffmans_textbook_example():
    assert [len(word) for word in huffman_code([45, 13, 12, 16, 9, 5]).values()] == [1, 3, 3, 3, 4, 4]


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=40))
def test_the_code_is_complete_and_no_word_starts_another(counts):
    words = list(huffman_code(counts).values())
    assert sum(2 ** -len(word) for word in words) == 1
    assert sum(other.startswith(word) for word in words for other in words) == len(counts)
