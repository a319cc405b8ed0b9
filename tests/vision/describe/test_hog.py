import numpy as np
import pytest
from skimage import data, feature

from app.vision.core.errors import InputError, LimitError
from app.vision.describe.hog import HogOptions, describe_hog
from app.vision.describe.hog_cells import cell_histograms, hog_cells

PHOTO = np.ascontiguousarray(data.astronaut()[40:200, 140:300])


def ramp(angle_deg, side=40):
    down, right = np.indices((side, side)) - side / 2
    return np.uint8(np.rint(128 + 4 * (right * np.cos(np.radians(angle_deg)) - down * np.sin(np.radians(angle_deg)))))


def described(image, **options):
    return describe_hog(image, HogOptions(**options)).values


@pytest.mark.parametrize("mask", ["centred", "uncentred", "cubic", "sobel", "diagonal"])
@pytest.mark.parametrize("blocks", ["rectangular", "circular"])
def test_a_ramp_votes_for_its_direction(mask, blocks):
    for signed, bins, expected in ((False, 9, 3), (True, 18, 12)):
        block = described(ramp(250), gradient_mask=mask, blocks=blocks, signed=signed, bins=bins, gamma="none")[1, 1]
        assert set(block.reshape(-1, bins).argmax(axis=1)) == {expected}


def test_resembles_scikit_images_which_does_not_interpolate():
    theirs = feature.hog(PHOTO, cells_per_block=(2, 2), transform_sqrt=True, channel_axis=2, feature_vector=False)
    assert np.corrcoef(described(PHOTO).ravel(), theirs[..., ::-1].ravel())[0, 1] > 0.75


@pytest.mark.parametrize(("norm", "power"), [("l1", 1), ("l1-sqrt", 2), ("l2", 2), ("l2-hys", 2)])
def test_blocks_have_unit_length(norm, power):
    assert (described(PHOTO, norm=norm) ** power).sum(axis=2) == pytest.approx(1, abs=2e-3)


def test_circular_cells_run_outward_and_counter_clockwise():
    dot = np.zeros((16, 16), np.uint8)
    dot[3, 3] = 255
    assert described(dot, blocks="circular").reshape(5, 9).sum(axis=1).nonzero()[0].tolist() == [2]
    assert described(dot, blocks="circular", split_centre=True).shape == (1, 1, 72)


@pytest.mark.parametrize("space", ["rgb", "lab"])
def test_colour_sees_an_edge_that_grey_does_not(space):
    halves = np.zeros((16, 16, 3), np.uint8)
    halves[:, :8, 0], halves[:, 8:, 1] = 255, 130
    assert described(halves, colour_space="grey").max() == 0 < described(halves, colour_space=space).max()


def test_bands_leave_no_seams():
    wide = np.tile(PHOTO, (2, 12, 1))
    assert np.allclose(described(wide, sigma=2)[:, :10], described(wide[:, :160].copy(), sigma=2)[:, :10], atol=1e-3)


def test_refuses_too_little_and_too_much():
    with pytest.raises(InputError, match="block is 16"):
        described(PHOTO[:15])
    with pytest.raises(LimitError, match="block_stride"):
        described(np.zeros((900, 900), np.uint8), block_stride=1)


@pytest.mark.parametrize("direction", range(16))
def test_compact_cells_hold_a_ramps_whole_gradient_in_its_direction(direction):
    histogram = cell_histograms(ramp(22.5 * direction), 8)[2, 2]
    assert histogram.argmax() == direction
    assert histogram.sum() == pytest.approx(8 * 64, rel=0.02)


def test_compact_cells_bear_a_change_of_contrast_and_tell_colours():
    assert np.abs(hog_cells(data.gravel(), 8).astype(int) - hog_cells(data.gravel() // 2, 8)).mean() < 3
    red, green, yellow, blue = hog_cells(np.full((8, 8, 3), (200, 0, 160), np.uint8), 8)[0, 0, 28:]
    assert red > blue > green == yellow == 0


def test_glyphs_lie_along_the_edges():
    glyph = describe_hog(ramp(0), HogOptions(blocks="compact")).glyphs()[42:63, 42:63]
    assert glyph[:, 10].min() > 4 * glyph[10, :5].max()
