import numpy as np
import pytest

from app.vision.core.errors import InputError, LimitError
from app.vision.describe.haar import HaarOptions, describe_haar

LIGHT = {
    "edge-x": [[0, 1]],
    "edge-y": [[0], [1]],
    "line-x": [[0, 1, 0]],
    "line-y": [[0], [1], [0]],
    "centre": [[0, 0, 0], [0, 1, 0], [0, 0, 0]],
    "checker": [[1, 0], [0, 1]],
}


def test_a_response_is_the_light_mean_less_the_dark_mean():
    image = np.random.default_rng(0).integers(0, 256, (30, 41), np.uint8)
    features = describe_haar(image, HaarOptions(cell_width=4, cell_height=3, step=2)).features
    assert [feature.pattern for feature in features] == list(LIGHT)
    for feature in features:
        light = np.kron(LIGHT[feature.pattern], np.ones((3, 4))) > 0
        windows = np.lib.stride_tricks.sliding_window_view(image, light.shape)[::2, ::2]
        assert feature.responses == pytest.approx(windows[..., light].mean(2) - windows[..., ~light].mean(2), abs=1e-3)
        assert (feature.origin.x, feature.origin.y) == ((light.shape[1] - 1) / 2, (light.shape[0] - 1) / 2)


@pytest.mark.parametrize("pattern", LIGHT)
def test_a_planted_tilted_pattern_responds_in_full_where_it_lies(pattern):
    rows, columns = np.indices((70, 80))
    across, down = (rows - 12 + columns - 39) // (2 * 5), (rows - 12 - columns + 39) // (2 * 3)
    cells, image = np.array(LIGHT[pattern]), np.full((70, 80), 100, np.uint8)
    inside = (across >= 0) & (across < cells.shape[1]) & (down >= 0) & (down < cells.shape[0])
    image[inside] = 200 * cells[down[inside], across[inside]]
    options = HaarOptions(pattern=pattern, cell_width=5, cell_height=3, tilted=True, step=1)
    strongest = describe_haar(image, options).features[0].strongest
    assert strongest.response == pytest.approx(200)
    centre = np.mean([(point.x, point.y) for point in strongest.outline], axis=0)
    assert centre == pytest.approx([columns[inside].mean(), rows[inside].mean()])


def test_a_feature_larger_than_the_image_and_too_many_responses_are_refused():
    with pytest.raises(InputError, match="cell_width"):
        describe_haar(np.zeros((10, 100), np.uint8), HaarOptions())
    with pytest.raises(LimitError, match="step"):
        describe_haar(np.zeros((2000, 2000), np.uint8), HaarOptions(step=1))
