import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from app.vision.classify.image import ClassifyOptions
from app.vision.classify.shapes.contexts import contexts_of, distances
from app.vision.classify.shapes.model import ShapeModel
from app.vision.classify.shapes.scene import ClassifyShapesOptions, classify_shapes
from app.vision.classify.shapes.training import TrainShapesOptions, train_shapes
from app.vision.core.photos import Photo
from app.vision.core.records import Frame
from tests.vision.describe.test_shapes import bar, disc, drawn, union

PARTS = {
    "disc": disc(60),
    "washer": lambda x, y: disc(60)(x, y) & ~disc(28)(x, y),
    "square": bar(110, 110),
    "bolt": union(bar(140, 28), bar(26, 64, (-60, 0))),
    "bracket": union(bar(130, 30, (0, 30)), bar(30, 90, (-50, 0))),
}
STRANGERS = [union(bar(150, 30), bar(30, 150)), lambda x, y: (y < 40) & (abs(x) < (y + 70) * 0.6), bar(150, 60)]


def shown(part, angle_deg=0, scale=1, mirror=1):
    return drawn(lambda x, y: part(mirror * x / scale, y / scale), angle_deg)


def trained(parts, poses=((0, 1), (50, 0.8), (110, 0.6), (200, 0.9), (290, 0.5)), **options):
    photos = [
        Photo(name, 200, 200, lambda *_, image=shown(part, *pose): image, name)  # noqa: B008
        for name, part in parts.items()
        for pose in poses
    ]
    return train_shapes(photos, TrainShapesOptions(**options), lambda *_: None).model


def name(model, image):
    return model.classify(image, ClassifyOptions()).label


@pytest.mark.parametrize(
    "options",
    [{}, {"poses": [(0, 1)]}, *({"classifier": rule} for rule in ("min-distance", "linear", "bayes"))],
    ids=str,
)
def test_a_scene_is_named_and_counted_and_strangers_are_null(options):
    tiles = [shown(part, 31 * turn, scale) for turn, part in enumerate(PARTS.values(), 1) for scale in (0.55, 0.85)]
    scene = 255 - np.hstack([*tiles, *(shown(part, 15) for part in STRANGERS[:2])])
    result = classify_shapes(scene, None, trained(PARTS, **options), ClassifyShapesOptions())
    by_place = sorted(result.shapes, key=lambda shape: shape.centroid.x)
    assert [shape.label for shape in by_place] == [*np.repeat(list(PARTS), 2), None, None]
    assert (result.counts, result.unknown) == (dict.fromkeys(PARTS, 2), 2)


def test_a_limit_keeps_the_surest_shapes_and_all_the_counts():
    scene, model = np.hstack([shown(part, 20) for part in (STRANGERS[0], PARTS["bolt"])]), trained(PARTS)
    result = classify_shapes(scene, None, model, ClassifyShapesOptions(limit=1)).mapped(Frame(1000, 50))
    (shape,) = result.shapes
    assert (shape.label, result.unknown, len(shape.scores)) == ("bolt", 1, 5)
    assert (shape.centroid.x, shape.centroid.y) == pytest.approx((1300, 150), abs=15)
    assert shape.box.x < shape.centroid.x < shape.box.x + shape.box.width
    assert not classify_shapes(np.zeros((9, 9), np.uint8), None, model, ClassifyShapesOptions()).shapes


def test_a_mirror_image_is_as_near_as_the_outline_itself():
    turns = np.arange(64) / 64 * 2 * np.pi
    points = (10 + 8 * turns) * np.exp(1j * turns)  # a snail
    outlines = np.stack([points, np.roll(points, 9) * 0.5j, -points[::-1].conj()])
    contexts, others = contexts_of(np.dstack([outlines.real, outlines.imag])), np.array([1, 2])
    assert distances(contexts[0], contexts, others, mirror=True) == pytest.approx([0, 0], abs=1e-3)
    assert distances(contexts[0], contexts, others, mirror=False)[1] > 0.03


def test_one_example_of_one_part_knows_it_when_small_and_nothing_else():
    model = trained({"bolt": PARTS["bolt"]}, [(0, 1)])
    assert {name(model, shown(PARTS["bolt"], angle, 0.3)) for angle in range(0, 360, 25)} == {"bolt"}
    others = [*map(shown, [*STRANGERS, PARTS["bracket"]]), np.zeros((9, 9), np.uint8), np.uint8([[0, 0, 9, 0]])]
    assert {name(model, image) for image in others} == {None}


def test_mirror_images_and_sizes_are_told_apart_on_request():
    bracket, once = {"bracket": PARTS["bracket"]}, [(0, 1)]
    for image, option in (
        (shown(PARTS["bracket"], 40, mirror=-1), {"mirror": False}),
        (shown(PARTS["bracket"], 40, 0.8), {"use_size": True}),
    ):
        assert name(trained(bracket, once), image) == "bracket"
        assert name(trained(bracket, once, **option), image) is None
        assert name(trained(bracket, once, **option), shown(PARTS["bracket"], 40)) == "bracket"


def test_the_same_parts_in_another_arrangement_are_another_object():
    lollipop = union(disc(35, (0, -45)), bar(20, 110, (0, 35)))
    model = trained({"lollipop": lollipop, "pendulum": lambda x, y: lollipop(x, -y)}, [(0, 1)], compare="structure")
    stouter = drawn(union(disc(40, (0, -35)), bar(22, 100, (0, 45))), 8)
    assert (name(model, stouter), name(model, cv2.flip(stouter, 0))) == ("lollipop", "pendulum")
    assert name(model, shown(lollipop, 90)) is None


def test_a_damaged_model_is_refused():
    model = trained(PARTS, [(0, 1)])
    for damage in ({"owners": np.int32([0, 1, 2, 3, 9])}, {"outlines": np.zeros((5, 7, 2), np.float32)}):
        with pytest.raises(ValidationError):
            ShapeModel(**{**dict(model), "examples": dict(model.examples) | damage})
