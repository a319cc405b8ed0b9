import cv2
import numpy as np
import pytest

from tests.pictures import corner_error, corners, photographed, poster
from tests.support import zipped

TEMPLATE = poster(1)
SLANTED = [(130, 60), (370, 95), (340, 300), (105, 250)]
PHOTO = photographed((TEMPLATE, SLANTED))


def matches(api, image, template=TEMPLATE, **options):
    return api.call("match/keypoints", image=image, template=template, **options)["matches"]


@pytest.mark.parametrize(("method", "length"), [("sift", 128), ("surf", 64), ("orb", 32), ("pca-sift", 36)])
def test_json_and_npz_agree_and_a_roi_keeps_whole_image_coordinates(api, method, length):
    answer = api.call(f"describe/{method}", image=PHOTO, roi="100,50,300,200", limit=40)
    arrays = api.call(f"describe/{method}", image=PHOTO[50:250, 100:400], limit=40, output="npz")
    rows = [[point[field] for field in ("x", "y", "size", "angle", "score")] for point in answer["keypoints"]]
    assert np.allclose(rows, np.add(arrays["keypoints"], (100, 50, 0, 0, 0)), atol=1e-3)
    assert arrays["descriptors"].shape == (40, length)
    assert np.allclose(answer["descriptors"], arrays["descriptors"], atol=1e-3)


@pytest.mark.parametrize("features", ["sift", "surf", "orb", "pca-sift"])
def test_a_slanted_object_is_found_and_an_absent_one_is_not(api, features):
    (match,) = matches(api, PHOTO, features=features)
    assert corner_error(match, SLANTED) < 1.5
    assert matches(api, PHOTO[:200, :200], poster(2), features=features) == []


def test_the_homography_maps_template_to_whole_image_under_a_roi(api):
    (match,) = matches(api, PHOTO, roi="90,40,300,290")
    mapped = cv2.perspectiveTransform(corners(TEMPLATE)[None], np.array(match["homography"]))[0]
    assert np.abs(mapped - SLANTED).max() < 1
    assert corner_error(match, SLANTED) < 1


@pytest.mark.parametrize("transform", ["similarity", "affine", "homography"])
def test_each_copy_is_one_match(api, transform):
    outlines = [corners(TEMPLATE) * 0.9 + (10, 20), (460, 340) - corners(TEMPLATE) * 0.6]
    photo = photographed(*((TEMPLATE, outline) for outline in outlines))
    found = sorted(matches(api, photo, transform=transform), key=lambda match: match["box"]["x"])
    assert [corner_error(match, outline) < 1 for match, outline in zip(found, outlines, strict=True)] == [True, True]
    assert len(matches(api, photo, limit=1)) == 1


def test_a_mirrored_copy_is_found_only_when_asked_for(api):
    assert matches(api, PHOTO[:, ::-1]) == []
    (match,) = matches(api, PHOTO[:, ::-1], mirrored=True)
    assert match["mirrored"]
    assert corner_error(match, [(479 - x, y) for x, y in SLANTED]) < 1


def test_a_steep_slant_is_found_by_the_harder_tries(api):
    outline = [(200, 10), (268, 25), (262, 350), (195, 340)]
    photo = photographed((TEMPLATE, outline))
    assert matches(api, photo, effort="quick") == []
    assert corner_error(matches(api, photo)[0], outline) < 2


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_slanted_cutout_is_found_where_its_opaque_part_is(api, mirrored):
    outline = np.array([(200, 10), (295, 25), (289, 350), (195, 340)])
    photo, alpha = photographed((TEMPLATE, outline)), np.full_like(TEMPLATE, 255)
    alpha[:30] = 0
    photo, outline = (photo[:, ::-1], outline * (-1, 1) + (479, 0)) if mirrored else (photo, outline)
    assert matches(api, photo, np.dstack([TEMPLATE, alpha]), mirrored=mirrored, effort="quick") == []
    (match,) = matches(api, photo, np.dstack([TEMPLATE, alpha]), mirrored=mirrored)
    assert corner_error(match, outline) < 3


def test_a_small_object_in_a_large_image_is_found(api):
    template, image = poster(3, 160, 120), np.full((3000, 4000), 90, np.uint8)
    image[2000:2120, 3100:3260] = template
    (match,) = matches(api, image, template)
    assert corner_error(match, corners(template) + np.array([3100, 2000])) < 0.5


def test_transparent_parts_of_the_template_play_no_part(api):
    alpha = np.zeros_like(TEMPLATE)
    alpha[:, :120] = 255
    cutout, left_gone = np.dstack([TEMPLATE, alpha]), TEMPLATE.copy()
    left_gone[:, :120] = 0
    assert matches(api, left_gone, cutout) == []
    assert corner_error(matches(api, PHOTO, cutout)[0], SLANTED) < 3


def test_a_plain_logo_is_pointed_to_template_matching(api):
    logo = cv2.circle(np.zeros((100, 100), np.uint8), (50, 50), 20, 255, -1)
    status, detail = api.refusal("match/keypoints", image=PHOTO, template=logo)
    assert status == 422
    assert "match/template" in detail


def test_aligned_shows_the_image_as_the_template_does(api):
    aligned = api.call("match/keypoints", image=PHOTO, template=TEMPLATE, output="aligned")
    assert np.abs(aligned[..., 0] - (0.8 * TEMPLATE + 15)).mean() < 4
    assert api.refusal("match/keypoints", image=PHOTO[:40], template=TEMPLATE, output="aligned")[0] == 422


def test_the_overlay_draws_the_outline_and_the_pairs(api):
    drawn = api.call("match/keypoints", image=PHOTO, template=TEMPLATE, output="overlay").astype(int)
    red, green, blue = np.moveaxis(drawn, 2, 0)
    assert (green - red)[275, 222] > 100
    assert (red - blue > 100).sum() > 1000


def test_a_basis_of_ones_own_serves_for_matching(api):
    card = api.train("pca-sift", dataset=zipped({f"{seed}.png": poster(seed) for seed in range(10, 14)}))
    assert card["quality"]["variance_kept"] > 0.9
    assert corner_error(matches(api, PHOTO, features="pca-sift", model=card["name"])[0], SLANTED) < 1.5
