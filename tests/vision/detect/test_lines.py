import numpy as np
import pytest

from app.vision.core.errors import LimitError
from app.vision.detect.lines import LineOptions, detect_lines
from tests.drawings import blank, disc, paint, photographed, posed, stroke

RECTANGLE = [(-70, -40), (70, -40), (70, 40), (-70, 40)]


def lines_in(picture, noise=3, **options):
    return detect_lines(photographed(picture, noise), LineOptions(**options)).lines


def ends_of(line):
    return np.array([[line.start.x, line.start.y], [line.end.x, line.end.y]])


@pytest.mark.parametrize(("angle", "scale"), [(0, 1), (17.3, 1), (45, 0.5), (-61, 1), (8, 6)])
def test_finds_each_side_of_a_rectangle_once(angle, scale):
    corners = posed(RECTANGLE, 160.3 * scale, 120.4 * scale, angle, scale)
    lines = lines_in(paint(blank(int(320 * scale), int(240 * scale)), corners, 180))
    assert len(lines) == 4
    for line in lines:
        assert abs((line.angle - angle + 45) % 90 - 45) < 0.3 and line.score > 0.7
        assert np.linalg.norm(ends_of(line)[:, None] - corners, axis=2).min(axis=1).max() < 3 * max(scale / 2, 1)


@pytest.mark.parametrize("width", [1, 3])
def test_a_thin_stroke_is_one_line_along_its_middle(width):
    (line,) = lines_in(paint(blank(), stroke((30, 200), (290, 70), width), 255))
    assert line.angle == pytest.approx(np.degrees(np.arctan(0.5)), abs=0.1)
    assert line.start.y == pytest.approx(215 - line.start.x / 2, abs=0.2)
    assert line.length == pytest.approx(290.7, abs=4)


def test_dashes_join_when_the_gap_allows_and_score_by_what_is_there():
    picture = blank()
    for x in range(10, 300, 30):
        paint(picture, stroke((x, 100), (x + 18, 100), 2), 255)
    assert not lines_in(picture)
    (line,) = lines_in(picture, max_gap=20, threshold=0.3)
    assert line.length > 280 and line.score == pytest.approx(0.58, abs=0.08)


def test_a_chessboards_lines_run_right_across_it():
    lines = lines_in((np.indices((240, 320)) // 40).sum(axis=0) % 2 * 150.0 + 50)
    assert sorted(round(line.length, -1) for line in lines) == [240] * 7 + [320] * 5


def test_curves_and_noise_have_no_lines():
    assert not lines_in(paint(blank(), disc(160, 120, 100), 200))
    assert not lines_in(blank(level=128), noise=40)


@pytest.mark.parametrize("spread", [4, 90])
def test_the_accumulator_peaks_at_the_line(spread):
    image = photographed(paint(blank(), [(200.4, -9), (400, -9), (400, 300), (200.4, 300)], 200))
    votes = detect_lines(image, LineOptions(vote_spread=spread)).accumulator
    assert np.unravel_index(votes.argmax(), votes.shape) == (0, votes.shape[1] // 2 + 40)
    assert np.count_nonzero(votes.any(axis=1)) >= 2 * spread


def test_an_accumulator_too_long_to_hold_is_refused():
    with pytest.raises(LimitError, match="min_length"):
        detect_lines(np.zeros((1, 100_000), np.uint8), LineOptions(min_length=5))
