import json

import numpy as np
import pytest
from skimage import data

from app.vision.core.errors import InputError
from app.vision.match.solids.alignment import match_alignment
from app.vision.match.solids.fitting import fitted, probes_along
from app.vision.match.solids.scene import AlignmentScene
from app.vision.match.solids.three_points import cameras_for, projected
from app.vision.match.solids.wireframe import AlignmentOptions
from tests.drawings import BOX_EDGES, BOX_POINTS, blank, paint_box, photographed


def align(picture, points=BOX_POINTS, edges=BOX_EDGES, **options):
    lists = {"points": points, "edges": edges} | options
    return match_alignment(
        photographed(picture), AlignmentOptions(**{k: json.dumps(v) for k, v in lists.items()})
    ).matches


def places(match):
    return np.array([(point.x, point.y) for point in match.points])


def test_three_pairs_give_the_pose_and_its_mirror():
    picture = blank()
    rotation, seen = paint_box(picture, (25, 35, 10), 40, 80, 70)
    right, mirror = align(picture, pairs=[[corner, *seen[corner]] for corner in (0, 4, 3)])
    assert right.rotation == pytest.approx(rotation, abs=1e-6)
    assert (right.scale, right.translation.x, right.translation.y) == pytest.approx((40, 80, 70))
    assert right.score == pytest.approx(0.75, abs=0.08) and mirror.score < 0.5
    assert places(mirror)[[0, 4, 3]] == pytest.approx(seen[[0, 4, 3]], abs=1e-3)
    assert np.linalg.det(mirror.rotation) == pytest.approx(1) and mirror.scale == pytest.approx(40)


@pytest.mark.parametrize(
    ("angles", "edges"), [((25, 35, 10), BOX_EDGES), ((-40, 20, -15), BOX_EDGES), ((25, 35, 10), [])]
)
def test_searches_among_the_corners(angles, edges):
    picture = data.coins()[:240, :320] * 0.25 + 20
    _, seen = paint_box(picture, angles, 36, 80, 90)
    best = align(picture, edges=edges, corners=30 if edges else 12)[0]
    assert np.linalg.norm(places(best)[:, None] - seen, axis=2).min(axis=0).max() < 4  # a box is symmetric


def test_a_pose_that_has_as_good_a_rival_is_not_answered():
    pictures = blank(), blank()
    for picture, x in zip(pictures, (80, 92), strict=True):
        paint_box(picture, (25, 35, 10), 40, x, x - 10)
    assert len(align(pictures[0])) == 1
    assert not align((pictures[0] + pictures[1]) / 2, threshold=0.5)


def test_an_absent_model_is_not_found():
    assert not align(data.camera()[::2, ::2].astype(float), tries=8)
    assert not align(data.camera()[::2, ::2].astype(float), edges=[], tries=8)
    assert not align(blank())


def test_collinear_points_are_refused():
    line = [[0, 0, 0], [1, 1, 1], [3, 3, 3], [4, 4, 4]]
    with pytest.raises(InputError, match="model points in `pairs` are collinear"):
        align(blank(), line, [], pairs=[[0, 9, 9], [1, 50, 9], [2, 9, 50]])
    with pytest.raises(InputError, match="image points in `pairs` are collinear"):
        align(blank(), pairs=[[0, 9, 9], [1, 20, 20], [2, 50, 50]])
    with pytest.raises(InputError, match="collinear"):
        align(blank(), line, [])
    with pytest.raises(ValueError, match="past the last"):
        align(blank(), edges=[[0, 8]])


def test_a_rough_pose_is_fitted_to_the_edges():
    picture = blank()
    _, seen = paint_box(picture, (25, 35, 10), 40, 80, 70)
    points, seen, triple = np.array(BOX_POINTS, float), seen @ (1, 1j), [0, 4, 3]
    rough = cameras_for(points[triple], (seen[triple] + np.array([2, -2j, -2 + 2j]))[None])[0]
    scene = AlignmentScene(photographed(picture), 3, 4)
    cameras = (rough, fitted(rough, probes_along(points[np.array(BOX_EDGES)]), scene))
    before, after = (np.abs(projected(each, points) - seen).max(axis=1).min() for each in cameras)
    assert before > 3 and after < 1
