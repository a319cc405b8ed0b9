import cv2
import numpy as np
import pytest
from pydantic import ValidationError
from skimage import data

from app.vision.core.errors import InputError
from app.vision.core.geometry import overlaps
from app.vision.core.photos import Photo
from app.vision.match.golden.inspection import GoldenOptions, match_golden
from app.vision.match.golden.model import Golden
from app.vision.match.golden.training import TrainGoldenOptions, train_golden
from app.vision.match.golden.warping import laid_over
from tests.vision.match.scenes import texture


def inspect(image, reference=None, mask=None, model=None, **options):
    return match_golden(image, reference, mask, model, GoldenOptions(**options))


def shot(part, seed, shift=(0, 0), angle=0, gain=1, ramp=0, noise=2, quality=None, gamma=1):
    """The part as a camera sees it."""
    height, width = part.shape[:2]
    warp = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1)
    warp[:, 2] += shift
    moved = cv2.warpAffine(part, warp, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    light = gain + ramp * np.linspace(-1, 1, width) ** 2
    lit = 255 * (moved / 255) ** gamma * (light if part.ndim == 2 else light[:, None])
    image = np.rint(lit + np.random.default_rng(seed).normal(0, noise, part.shape)).clip(0, 255).astype(np.uint8)
    if quality:
        return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_UNCHANGED)
    return image


def scratched(part, start, end, depth):
    line = cv2.line(np.zeros(part.shape, np.uint8), start, end, (abs(depth),) * 3, 1, cv2.LINE_AA)
    return cv2.add(part, line) if depth > 0 else cv2.subtract(part, line)


def plate():
    part = np.full((300, 400), 60, np.uint8)
    cv2.rectangle(part, (40, 40, 320, 220), 160, cv2.FILLED)
    for centre in ((80, 80), (320, 80), (80, 220)):
        cv2.circle(part, centre, 16, 60, cv2.FILLED, cv2.LINE_AA)
    return cv2.GaussianBlur(part, (0, 0), 0.8)


def screen(total="1380", button=(26, 127, 55), panel=255):
    page = np.full((300, 400, 3), 255, np.uint8)
    page[:, 250:] = panel
    for row, text in enumerate(["Order 17", "Two brackets", "Delivery free", f"Total {total}"]):
        cv2.putText(page, text, (20, 40 + 30 * row), (20, 20, 20), cv2.FontFace("sans"), 13)
    cv2.rectangle(page, (20, 200, 90, 30), button, cv2.FILLED)
    return page


PARTS = {"plate": plate, "grey": data.camera, "colour": data.astronaut, "cat": data.chelsea, "coins": data.coins}
UPSETS = [
    {"shift": (1, -0.5)},
    {"angle": 1, "gain": 1.12},
    {"shift": (-14, 9), "angle": -6, "gain": 0.85, "ramp": -0.1},
    {"shift": (2.3, 0.4), "quality": 85},
    {"shift": (2.3, 0.4), "quality": 70},
    {"angle": 0.3, "noise": 6},
    {"shift": (1, 1), "gamma": 0.9},
    {"shift": (1, 1), "gamma": 1.1},
]


@pytest.mark.parametrize("upset", UPSETS, ids=str)
@pytest.mark.parametrize("name", PARTS)
def test_a_good_part_passes_when_out_of_place_or_relit(name, upset):
    part = PARTS[name]()
    result = inspect(shot(part, 1, **upset), shot(part, 2))
    assert result.passed, result
    assert result.placement.angle == pytest.approx(upset.get("angle", 0), abs=0.05)
    assert (result.placement.shift_x, result.placement.shift_y) == pytest.approx(upset.get("shift", (0, 0)), abs=0.15)


@pytest.mark.parametrize(
    ("name", "start", "end", "depth"),
    [("plate", (150, 120), (210, 150), 12), ("grey", (340, 40), (400, 70), -12), ("colour", (300, 30), (330, 90), -14)],
)
def test_a_faint_scratch_is_found_where_it_is(name, start, end, depth):
    part = PARTS[name]()
    result = inspect(shot(scratched(part, start, end, depth), 1, shift=(3.4, -2), gain=1.05), shot(part, 2))
    truth = np.array([[start[0] + 3, start[1] - 2, end[0] - start[0], end[1] - start[1]]])
    assert not result.passed
    assert overlaps(np.array([defect.box.row for defect in result.defects]), truth).min() > 0
    assert {defect.change for defect in result.defects} == {"brighter" if depth > 0 else "darker"}


def test_a_missing_hole_and_a_broad_faint_stain_are_found():
    part = plate()
    part[55:105, 55:105] = 160
    part[130:200, 180:280] -= 10
    hole, stain = sorted(inspect(shot(part, 1, angle=2), shot(plate(), 2)).defects, key=lambda defect: defect.area)
    assert (hole.change, stain.change) == ("brighter", "darker")
    assert hole.area == pytest.approx(np.pi * 17**2, rel=0.25)
    assert stain.area == pytest.approx(7000, rel=0.1)


@pytest.mark.parametrize(("part", "background"), [(1.16, 1), (0.86, 1), (1, 1.25), (1.2, 1.03)])
def test_a_part_of_another_shade_is_not_taken_for_a_change_of_light(part, background):
    image = np.interp(plate(), (60, 160), (60 * background, 160 * part)).astype(np.uint8)
    assert "against its background" in inspect(shot(image, 1, shift=(2, 1)), shot(plate(), 2)).reason


def test_a_textured_part_of_another_shade_fails_too():
    good, bad = (np.where(plate() > 110, gain * (texture(400, 300, blur_px=4) / 2 + 86), 60) for gain in (1, 1.16))
    assert not inspect(shot(bad, 1), shot(good, 2)).passed
    assert inspect(shot(good, 1, gain=1.16), shot(good, 2)).passed


@pytest.mark.parametrize("gain", [0.84, 1.16])
@pytest.mark.parametrize("background", [None, 8])
def test_with_nothing_else_in_view_only_a_little_change_is_put_down_to_the_light(gain, background):
    part = texture(400, 300, blur_px=3) / 3 + 110
    part = part if background is None else np.where(plate() > 110, part, background)
    assert "finish" in inspect(shot(part, 1, gain=gain), shot(part, 2)).reason
    assert inspect(shot(part, 1, gain=gain), shot(part, 2), max_light_change=0.25).passed
    assert inspect(shot(part, 1, gain=gain**0.6), shot(part, 2)).passed


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (37, 1), (90, 131), (90, 131, 3)])
@pytest.mark.parametrize("angle", [0.3, 25])
def test_the_reference_is_laid_over_the_image_as_opencv_would(shape, angle):
    reference = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    to_image = np.vstack([cv2.getRotationMatrix2D((30, 20), angle, 1.01), (0, 0, 1)])
    laid, beyond = laid_over(reference, to_image, np.full((3, 4, 2), (1.25, -0.5)), shape)
    to_image[:2, 2] += 1.25, -0.5
    expected = cv2.warpAffine(reference, to_image[:2], shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(laid - expected.astype(int)).max() <= 1
    covered = cv2.warpAffine(np.ones(shape[:2], np.float32), to_image[:2], shape[1::-1])
    assert beyond[covered < 0.9].all()
    assert not beyond[covered > 0.99].any()


@pytest.mark.parametrize(("gain", "offset"), [(1.16, 0), (1, 20), (1, -15), (1.08, 6), (0.85, 0)])
def test_a_change_of_light_passes_and_is_reported(gain, offset):
    result = inspect(shot(cv2.convertScaleAbs(plate(), alpha=gain, beta=offset), 1), shot(plate(), 2))
    assert result.passed
    assert result.light_change == pytest.approx(abs(gain - 1 + offset / 160), abs=0.02)


def test_gamma_does_not_explain_away_a_patch_of_the_wrong_tone():
    good, bad = (cv2.rectangle(plate(), (150, 100, 150, 100), level, cv2.FILLED) for level in (110, 119))
    assert not inspect(shot(bad, 1), shot(good, 2)).passed


def test_plain_background_is_inspected_beyond_a_displaced_reference():
    image = shot(plate(), 1, shift=(16, 0))
    assert inspect(image, plate()).inspected == 1
    image[100:130, 3:11] = 200
    assert [defect.change for defect in inspect(image, plate()).defects] == ["brighter"]
    filled_with_black = cv2.warpAffine(plate(), cv2.getRotationMatrix2D((200, 150), 2, 1), (400, 300))
    assert inspect(filled_with_black, plate()).passed


def test_a_change_of_colour_alone_counts_unless_it_is_ignored():
    part = np.dstack([plate()] * 3)
    stained = part.copy()
    stained[140:160, 200:230] = (180, 152, 150)
    image, reference = shot(stained, 1, shift=(1.5, 0)), shot(part, 2)
    assert [defect.change for defect in inspect(image, reference).defects] == ["colour"]
    assert inspect(image, reference, ignore_colour=True).passed
    assert not inspect(shot((part * (1.15, 0.95, 0.85)).astype(np.uint8), 1), reference).passed


@pytest.mark.parametrize(
    "change", [{"total": "1330"}, {"total": "1380."}, {"button": (26, 127, 75)}, {"panel": 247}], ids=str
)
@pytest.mark.parametrize("shift", [0, 3])
def test_the_least_change_to_a_screen_fails(change, shift):
    assert inspect(np.roll(screen(), shift, axis=0), screen()).passed
    assert len(inspect(np.roll(screen(**change), shift, axis=0), screen()).defects) == 1


def test_a_screen_may_be_compressed_but_not_moved_if_that_is_forbidden():
    assert inspect(shot(screen(), 0, noise=0, quality=85), screen()).passed
    assert not inspect(np.roll(screen(), 2, axis=0), screen(), max_shift=0).passed


def test_the_mask_moves_with_the_part():
    mask = cv2.rectangle(np.zeros((300, 400), np.uint8), (145, 115, 70, 40), 255, cv2.FILLED)
    image = shot(scratched(plate(), (150, 120), (210, 150), 80), 1, shift=(15, 12))
    assert not inspect(image, plate()).passed
    assert inspect(image, plate(), mask).passed
    assert "hides the whole image" in inspect(image, plate(), np.full_like(mask, 255)).reason


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (data.camera()[:300, :400].copy(), "aligned"),
        (np.full((300, 400), 120, np.uint8), "aligned"),
        (np.random.default_rng(0).integers(256, size=(300, 400), dtype=np.uint8), "aligned"),
        (shot(plate(), 1, angle=40), "max_turn"),
        (shot(plate(), 1, gain=0.4), "darker"),
        (shot(plate(), 1, noise=40), "noisy"),
        (cv2.resize(plate(), None, fx=1.04, fy=1.04)[6:306, 8:408].copy(), "size"),
        (shot(cv2.GaussianBlur(plate(), (0, 0), 3), 1), "blurred"),
        (plate()[:200], "size"),
    ],
)
def test_what_cannot_be_compared_never_passes(image, cause):
    result = inspect(image, plate())
    assert not result.passed
    assert cause in result.reason


def test_a_plain_reference_passes_only_a_plain_image():
    plain = np.full((300, 400), 120, np.uint8)
    assert inspect(shot(plain, 1, noise=4), shot(plain, 2, noise=4)).passed
    assert not inspect(plate(), plain).passed
    assert not inspect(shot(scratched(plain, (50, 50), (90, 70), 15), 1), shot(plain, 2)).passed


def test_any_way_up_is_accepted_on_request():
    result = inspect(shot(data.camera(), 1, angle=180), data.camera(), max_turn=180)
    assert result.passed
    assert abs(result.placement.angle) == pytest.approx(180, abs=0.05)


def as_photos(images):
    return [Photo(f"{n}.png", *image.shape[1::-1], lambda *_, image=image: image) for n, image in enumerate(images)]


def test_training_forgives_what_varies_among_good_parts_and_nothing_else():
    def with_label(level):
        return cv2.rectangle(plate(), (250, 190, 60, 30), level, cv2.FILLED)

    good = [shot(with_label(90 + 6 * n), n, shift=(n % 3, -n / 4)) for n in (3, 0, 7, 4, 1, 6, 2, 5)]
    trained = train_golden(as_photos([*good, data.camera()[:300, :400].copy()]), TrainGoldenOptions(), lambda *_: None)
    assert trained.quality["good_parts_passed"] == 1
    assert [note.split()[0] for note in trained.notes] == ["8.png"]
    assert not inspect(shot(with_label(135), 9), good[0]).passed
    assert inspect(shot(with_label(135), 9, angle=1), model=trained.model).passed
    assert not inspect(shot(scratched(with_label(110), (150, 120), (210, 150), 10), 9), model=trained.model).passed


def test_bad_requests_and_models_are_refused():
    with pytest.raises(InputError, match="either"):
        inspect(plate())
    with pytest.raises(InputError, match="same good part"):
        train_golden(as_photos([plate(), data.camera()]), TrainGoldenOptions(), lambda *_: None)
    with pytest.raises(ValidationError):
        Golden(reference=plate(), tolerances=np.zeros((1, 5, 5), np.uint8))
