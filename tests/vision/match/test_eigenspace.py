import cv2
import numpy as np
import pytest
from skimage import data

from app.vision.describe.whole.eigen import EigenspaceOptions, train_eigenspace
from app.vision.match.eigenspace import match_eigenspace
from app.vision.match.template import TemplateOptions, find_templates
from tests.vision.classify.made_up import no_progress, photo


def dial(needle_deg):
    """A thing whose looks vary too much for one template."""
    image = np.full((64, 80), 90, np.uint8)
    cv2.rectangle(image, (3, 3), (20, 12), 230, cv2.FILLED)
    cv2.ellipse(image, (44, 34), (26, 26), needle_deg, 0, 180, 220, cv2.FILLED, cv2.LINE_AA)
    cv2.ellipse(image, (44, 34), (26, 26), needle_deg, 180, 360, 20, cv2.FILLED, cv2.LINE_AA)
    return cv2.GaussianBlur(image, (0, 0), 1)


@pytest.fixture(scope="module")
def basis():
    return train_eigenspace(
        [photo(dial(angle)) for angle in range(0, 360, 12)], EigenspaceOptions(), no_progress
    ).model.basis


def planted(*things):
    scene = data.camera().copy()
    for needle_deg, x, y, angle, scale in things:
        matrix = cv2.getRotationMatrix2D((39.5, 31.5), angle, scale)
        matrix[:, 2] += x - 39.5, y - 31.5
        cv2.warpAffine(dial(needle_deg), matrix, scene.shape, scene, borderMode=cv2.BORDER_TRANSPARENT)
    return scene


def test_every_look_is_found_and_nothing_else(basis):
    scene = planted((30, 100.5, 90.5, 0, 1), (151, 300.5, 200.5, 0, 1), (270, 400.5, 420.5, 0, 1))
    matches = match_eigenspace(scene, basis, TemplateOptions(), find_templates).matches
    found = sorted((match.center.x, match.center.y) for match in matches)
    np.testing.assert_allclose(found, [(100.5, 90.5), (300.5, 200.5), (400.5, 420.5)], atol=0.2)
    assert min(match.score for match in matches) > 0.98
    assert not match_eigenspace(data.camera(), basis, TemplateOptions(), find_templates).matches


def test_the_pose_is_not_misled_by_the_look(basis):
    options = TemplateOptions(min_angle=-30, max_angle=30, min_scale=0.9, max_scale=1.4, limit=1)
    (match,) = match_eigenspace(planted((77, 250.3, 300.8, 17, 1.2)), basis, options, find_templates).matches
    assert (match.center.x, match.center.y, match.angle) == pytest.approx((250.3, 300.8, 17), abs=0.7)
    assert match.scale == pytest.approx(1.2, abs=0.02)


def test_a_smooth_edge_is_no_match_though_the_eigenimages_express_it():
    ramps = [np.linspace(-1, 1, 25) * slope for slope in np.linspace(-200, 200, 40)]
    faces = [(0.4 * 255 * data.lfw_subset()[0] + 70 + 0.3 * ramp).astype(np.uint8) for ramp in ramps]
    basis = train_eigenspace([photo(face) for face in faces], EigenspaceOptions(side=25), no_progress).model.basis
    scene = np.tile((128 + 100 * np.sin(np.arange(200) / 12)).astype(np.uint8), (80, 1))
    scene[30:55, 100:125] = faces[3]
    matches = match_eigenspace(scene, basis, TemplateOptions(), find_templates).matches
    assert [(round(match.box.x), round(match.box.y)) for match in matches] == [(100, 30)]
