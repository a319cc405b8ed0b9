import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from app.vision.core.errors import InputError
from app.vision.match.solids.views import ViewOptions, match_views

SOLID = np.random.default_rng(0).uniform(-100, 100, (20, 3))


def view(*angles_deg, solid=SOLID, scale=1, noise=0.3):
    seen = scale * Rotation.from_euler("xyz", angles_deg, degrees=True).apply(solid)[:, :2] + (300, 200)
    return seen + np.random.default_rng(abs(sum(angles_deg))).normal(0, noise, seen.shape)


STORED = [view(0, 0, 0), view(5, 35, 0), view(-30, 10, 20)]


def match(points, views=STORED, **options):
    points = points if isinstance(points, list) else points.tolist()
    return match_views(ViewOptions(views=json.dumps(np.array(views).tolist()), points=json.dumps(points), **options))


@pytest.mark.parametrize("count", [2, 3])
def test_predicts_hidden_points_of_a_new_view(count):
    new = view(20, -25, 70, scale=1.5)
    result = match([None] * 5 + new[5:].tolist(), STORED[:count])
    predicted = np.array([(point.x, point.y) for point in result.predicted])
    assert result.same_object and result.residual < 1.5 and result.stretch < 0.02
    assert np.abs(predicted - new).max() < 3
    stored = np.column_stack([*STORED[:count], np.ones(20)])
    assert stored @ np.transpose([result.coefficients.x, result.coefficients.y]) == pytest.approx(predicted)


def test_a_bent_object_is_rejected():
    result = match(view(20, -25, 70, solid=SOLID + (SOLID[:, :1] ** 2 / 300) * (0, 1, 0)))
    assert not result.same_object and result.score < 0.5 and result.residual > result.tolerance


def test_a_squeezed_view_fits_but_is_not_rigid():
    squeezed = view(20, -25, 70) * (1, 0.75)
    result = match(squeezed)
    assert result.residual < 1 and result.stretch == pytest.approx(0.25, abs=0.02) and not result.same_object
    assert match(squeezed, max_stretch=1).same_object


def test_any_view_of_a_flat_object_is_accepted():
    flat = SOLID * (1, 1, 0)
    assert match(view(50, 20, 10, solid=flat), [view(0, 0, 0, solid=flat), view(0, 30, 0, solid=flat)]).same_object


def test_points_that_say_too_little_are_refused():
    with pytest.raises(InputError, match="collinear"):
        match(STORED[0], [np.outer(range(20), (1, 2))] * 2)
    with pytest.raises(ValueError, match="same points"):
        match(STORED[0][:9])
    with pytest.raises(ValueError, match="at least 6"):
        match([None] * 15 + STORED[0][15:].tolist())
