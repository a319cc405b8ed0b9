import numpy as np
import pytest
from skimage import data

from app.vision.describe.spectrum import SpectrumOptions, describe_spectrum, haar_bands


@pytest.mark.parametrize("shape", [(64, 96), (37, 51), (1, 8), (1, 1), (5, 2)])
def test_fourier_is_numpys(shape):
    image = data.camera()[200:, 200:][: shape[0], : shape[1]].copy()
    expected = np.fft.fftshift(np.fft.fft2(image)) / image.size
    result = describe_spectrum(image, SpectrumOptions())
    assert result.amplitude() * np.exp(1j * np.radians(result.phase())) == pytest.approx(expected, abs=1e-3)


def test_planted_waves_are_listed_once_each():
    y, x = np.indices((120, 160))
    image = 128 + 60 * np.cos(2 * np.pi * (x / 8 - y / 10) + 1) + 20 * np.cos(2 * np.pi * y / 6)
    first, second, third = describe_spectrum(np.uint8(image + 0.5), SpectrumOptions(limit=3)).waves
    assert (first.u, first.v, first.amplitude, first.phase) == pytest.approx((1 / 8, -1 / 10, 60, 57.3), rel=0.01)
    assert (second.period, second.angle, second.amplitude) == pytest.approx((6, -90, 20), rel=0.01)
    assert third.amplitude < 0.5


def test_haar_keeps_the_energy_and_tells_directions_apart():
    average, details = haar_bands(data.camera(), 4)
    energy = sum(np.sum(band.astype(float) ** 2) for band in [average, *(band for level in details for band in level)])
    assert average.shape == (32, 32) and energy == pytest.approx(np.sum(data.camera().astype(float) ** 2))
    upright_stripes = np.uint8(np.indices((16, 16))[1] // 2 % 2 * 100)
    levels = describe_spectrum(upright_stripes, SpectrumOptions(levels=12)).wavelet
    assert [level.vertical for level in levels] == [0, 200, 0, 0]
    assert not any(level.horizontal or level.diagonal for level in levels)
