import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.vision.core.integral import corners, integral, tilted_integral


def rectangle_sum(table, rectangle, tilted):
    x, y = corners(np.array(rectangle), np.array(tilted)).T
    return (table[y, x] * np.int32([1, -1, -1, 1])).sum(dtype=np.int32)


@given(st.integers(1, 40), st.integers(1, 70), st.booleans())
def test_an_entry_sums_all_that_is_above_and_left_of_it(height, width, squared):
    grey = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    expected = (grey.astype(int) ** (1 + squared)).cumsum(0).cumsum(1)
    assert np.array_equal(integral(grey, squared), np.pad(expected, ((1, 0), (1, 0))))


def test_a_rectangle_is_right_after_the_entries_wrap_round():
    table = integral(np.full((300, 300), 255, np.uint8), True)
    assert rectangle_sum(table, (280, 270, 20, 30), False) == 600 * 255**2


def test_tilted_rectangles_sum_their_pixels_even_at_the_edges():
    grey = np.random.default_rng(1).integers(0, 256, (11, 9), np.uint8)
    table = tilted_integral(integral(grey, False))
    rows, columns = np.indices(grey.shape)
    for width, height in [(1, 1), (2, 5), (6, 3), (4, 4)]:
        for x in range(height, 10 - width):
            for y in range(12 - width - height):
                along, across = (rows - y) + (columns - x + 1), (rows - y) - (columns - x + 1)
                inside = (along >= 0) & (along < 2 * width) & (across >= 0) & (across < 2 * height)
                assert inside.sum() == 2 * width * height
                assert rectangle_sum(table, (x, y, width, height), True) == grey[inside].sum()
