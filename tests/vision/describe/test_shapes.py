import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from skimage.measure import label, regionprops

from app.vision.core.errors import LimitError
from app.vision.describe.shapes.features import ShapeOptions, describe_shapes
from app.vision.describe.shapes.structure import StructureOptions, describe_structure


def described(image, mask, **options):
    answer = describe_shapes(image, mask, ShapeOptions(**options)).model_dump_json()
    return json.loads(answer, object_hook=lambda fields: SimpleNamespace(**fields)).shapes


def shapes(mask, **options):
    return described(mask, mask, **options)


def drawn(is_inside, angle_deg=0, size=200):
    y, x = np.mgrid[:size, :size] - size / 2 + 0.5
    turned = (x + 1j * y) * np.exp(1j * np.radians(angle_deg))
    return is_inside(turned.real, turned.imag) * np.uint8(255)


def bar(length, width, at=(0, 0)):
    return lambda x, y: (abs(x - at[0]) < length / 2) & (abs(y - at[1]) < width / 2)


def disc(radius, at=(0, 0)):
    return lambda x, y: np.hypot(x - at[0], y - at[1]) < radius


def union(*parts):
    return lambda x, y: np.any([part(x, y) for part in parts], axis=0)


@pytest.mark.parametrize("blur_px", [0.7, 3])
def test_random_regions_agree_with_scikit_image(blur_px):
    mask = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(120, 150)), (0, 0), blur_px) > 0.05 / blur_px
    theirs = sorted(regionprops(label(mask)), key=lambda region: -region.area)
    ours = shapes(mask * np.uint8(255))
    assert len(ours) == len(theirs) > 5
    for shape, region in zip(ours, theirs, strict=True):
        top, left, bottom, right = region.bbox
        assert (shape.area, shape.holes) == (region.area, 1 - region.euler_number)
        assert tuple(vars(shape.box).values()) == (left, top, right - left, bottom - top)
        assert (shape.centroid.y, shape.centroid.x) == pytest.approx(region.centroid, abs=1e-4)
        assert shape.major_axis == pytest.approx(region.axis_major_length, abs=1e-3)
        assert shape.area <= shape.hull_area <= region.area_convex  # their hull is half a pixel further out
        assert shape.hull_area >= region.area_convex - shape.hull_perimeter / 2
        for name, value in vars(shape.central_moments).items():
            assert value == pytest.approx(region.moments_central[int(name[3]), int(name[2])], abs=1e-4)
        whole = np.zeros(mask.shape, np.uint8)
        whole[tuple(region.coords.T)] = 1
        moments = cv2.moments(whole)
        mine = vars(shape.raw_moments) | vars(shape.normalised_moments)
        assert mine == pytest.approx({name: moments[name] for name in mine}, rel=1e-9, abs=1e-7)
        assert shape.hu_moments == pytest.approx(cv2.HuMoments(moments).ravel(), abs=1e-8)


def test_the_hulls_of_thin_and_bent_shapes_run_clockwise_and_hold_them():
    for shape in shapes(np.uint8(np.random.default_rng(0).random((90, 90)) < 0.3)):
        hull = np.array([(point.x, point.y) for point in shape.hull], np.int32)
        assert cv2.contourArea(hull, oriented=True) == cv2.contourArea(cv2.convexHull(hull))
        assert shape.hull_area >= shape.area


@pytest.mark.parametrize("angle_deg", [0, 20, 45, -70, 90])
def test_a_bar_measures_the_same_at_any_angle(angle_deg):
    (shape,) = shapes(drawn(bar(150, 30), angle_deg), mm_per_pixel=0.1)
    assert (shape.orientation, shape.rectangle_angle) == pytest.approx((angle_deg, angle_deg), abs=0.4)
    assert (shape.length, shape.width, shape.thickness) == pytest.approx((150, 30, 30), abs=1.5)
    assert (shape.perimeter, shape.mm.perimeter, shape.mm.area) == pytest.approx((360, 36, 45), rel=0.02)
    assert (shape.elongatedness, shape.rectangularity, shape.solidity) == pytest.approx((5, 1, 1), rel=0.08)
    assert not shape.concavities


def test_a_disc_a_square_and_a_line_have_stable_and_finite_features():
    (round_one,), (square,) = shapes(drawn(disc(40.3, (0.2, 0.37)))), shapes(drawn(bar(80, 80), 30))
    assert (round_one.circularity, square.circularity) == pytest.approx((1, np.pi / 4), abs=0.02)
    assert (round_one.orientation, square.orientation, square.rectangle_angle) == pytest.approx((0, 0, 30), abs=0.4)
    (line,), (dot,) = shapes(np.pad(np.full((1, 50), 255, np.uint8), 2)), shapes(np.full((1, 1), 255, np.uint8))
    assert (line.area, line.length, line.width, line.solidity, line.orientation) == (50, 50, 1, 1, 0)
    assert (dot.area, dot.aspect, dot.eccentricity) == (1, 1, 0)


def test_holes_and_concavities_are_counted_and_placed():
    mask = drawn(bar(120, 80)) & ~drawn(union(bar(10, 10), bar(20, 60, (30, -40))))
    (shape,) = shapes(mask)
    assert (shape.area, shape.holes, shape.hole_area, shape.hull_area) == (9600 - 700, 1, 100, 9600)
    (bay,) = shape.concavities
    assert (bay.depth, bay.deepest.y) == (30, 90)
    assert bay.area == pytest.approx(600, rel=0.06)


def test_the_foreground_is_found_and_filtered_by_size():
    image = 220 - drawn(union(disc(30), disc(10, (60, 60)), disc(2, (-60, 60)))) // 2
    found = described(image, None, min_area=50, max_area=1000)
    assert [(shape.centroid.x, shape.mean_colour[0]) for shape in found] == [(159.5, 93)]
    specks = np.zeros((400, 400), np.uint8)
    specks[::2, ::2] = 255
    with pytest.raises(LimitError, match="min_area"):
        shapes(specks)


def structure(is_inside, angle_deg=0):
    mask = drawn(is_inside, angle_deg)
    (shape,) = describe_structure(mask, None, StructureOptions()).shapes
    return [part.type for part in shape.parts], {(each.part, each.relation, each.other) for each in shape.relations}


def test_parts_are_typed_and_related():
    types, relations = structure(union(disc(35, (0, -45)), bar(20, 110, (0, 35))))
    assert types == ["circle", "rectangle"]
    assert relations == {(1, "above", 2), (1, "touches", 2), (2, "touches", 1)}
    types, relations = structure(union(disc(34, (-55, 0)), bar(90, 14), bar(50, 50, (60, 0))))
    assert types == ["circle", "square", "rectangle"]
    assert {(1, "left-of", 3), (2, "right-of", 3), (2, "touches", 3)} <= relations
    assert (1, "touches", 2) not in relations


@pytest.mark.parametrize("angle_deg", [0, 10, 33, 45])
def test_a_shape_splits_alike_at_any_angle(angle_deg):
    arrow = union(bar(90, 22, (-35, 0)), lambda x, y: (x > 5) & (abs(y) < (85 - x) * 0.55))
    assert structure(arrow, angle_deg)[0] == ["triangle", "rectangle"]
    assert len(structure(union(bar(160, 36), bar(36, 160)), angle_deg)[0]) == 5
    assert structure(lambda x, y: np.hypot(x, 2 * y) < 80, angle_deg)[0] == ["ellipse"]


@pytest.mark.parametrize(("cut_off", "expected"), [(0, "triangle"), (0.25, "triangle"), (0.45, "other")])
def test_a_triangle_may_lose_its_tip(cut_off, expected):
    assert structure(lambda x, y: (abs(y) < 0.5 * (x + 80)) & (x < 60) & (x > 140 * cut_off - 80), 20)[0] == [expected]


def test_slivers_of_speckle_are_split_too():
    speckle = np.uint8(np.random.default_rng(0).random((6, 20_000)) < 0.55)
    shapes = describe_structure(speckle, speckle, StructureOptions(min_area=1, limit=1000)).shapes
    assert all(sum(part.share for part in shape.parts) == pytest.approx(1, abs=0.01) for shape in shapes)
