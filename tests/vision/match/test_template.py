import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from app.vision.core import cpu
from app.vision.core.errors import InputError, LimitError
from app.vision.core.images import Cutout
from app.vision.match.template import TemplateOptions, find_templates
from tests.vision.match.scenes import ANY_ANGLE, button, find, page_of_words, pasted, places, planted, texture, white

METRICS = ["correlation", "cross-correlation", "squared-difference", "absolute-difference"]
SEARCHES = ["pyramid", "exhaustive"]
GREEN = button("#1a7f37")


def score_by_definition(metric, window, template):
    window, template = window.astype(float), template.astype(float)
    return {
        "correlation": np.corrcoef(window, template)[0, 1],
        "cross-correlation": window @ template / np.linalg.norm(window) / np.linalg.norm(template),
        "squared-difference": 1 - ((window - template) ** 2).mean() / (2 * template.var() + 576),
        "absolute-difference": 1
        - np.abs(window - template).mean() / (2 * np.abs(template - np.median(template)).mean() + 32),
    }[metric]


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("metric", METRICS)
def test_each_metric_gives_its_defined_score(metric, masked, search):
    template, rng = texture(70, 61, blur_px=1.5), np.random.default_rng(0)
    shown = cv2.circle(np.zeros_like(template), (35, 30), 33, 255, -1) if masked else np.full_like(template, 255)
    copy = (template * 0.9 + 15 + rng.normal(0, 1, template.shape)).astype(np.uint8)
    image = pasted(texture(260, 180, seed=1), (copy, 131, 47, shown))
    (match,) = find(image, template, shown, metric=metric, search=search, limit=1)
    assert (match.box.x, match.box.y) == pytest.approx((131, 47), abs=0.05)
    assert match.score == pytest.approx(score_by_definition(metric, copy[shown > 0], template[shown > 0]), abs=2e-3)


@pytest.mark.parametrize(
    ("angle", "scale", "options"),
    [
        (0, 1, {}),
        (37.3, 1, ANY_ANGLE),
        (-179.6, 1, ANY_ANGLE),
        (-160, 1, {"min_angle": 170, "max_angle": 220}),
        (90, 1, {"min_angle": 90, "max_angle": 90}),
        (0, 0.62, {"min_scale": 0.5, "max_scale": 1.5}),
        (-101.2, 1.27, ANY_ANGLE | {"min_scale": 0.7, "max_scale": 1.4}),
        (8.4, 1, {"min_angle": -10, "max_angle": 10, "search": "exhaustive"}),
        (-52.5, 1, ANY_ANGLE | {"metric": "squared-difference"}),
        (-52.5, 1, ANY_ANGLE | {"metric": "absolute-difference"}),
    ],
)
def test_a_planted_pose_is_recovered_to_a_fraction_of_a_pixel(angle, scale, options):
    template = texture(80, 64, blur_px=3)
    image = planted(texture(320, 240, seed=1), template, 170.3, 111.8, angle, scale)
    (match,) = find(image, template, **options)
    assert (match.center.x, match.center.y) == pytest.approx((170.3, 111.8), abs=0.05)
    assert match.angle == pytest.approx(angle, abs=0.05)
    assert match.scale == pytest.approx(scale, rel=0.002)
    top_left = cv2.getRotationMatrix2D((0, 0), angle, scale) @ (-39.5, -31.5, 1) + (170.3, 111.8)
    assert (match.corners[0].x, match.corners[0].y) == pytest.approx(top_left, abs=0.15)


@pytest.mark.parametrize(
    ("image", "crop"),
    [
        (page_of_words(), (4, 21, 44, 15)),
        (page_of_words(), (84, 37, 40, 14)),
        (page_of_words(), (0, 40, 400, 11)),
        (page_of_words(), (60, 30, 9, 200)),
        (page_of_words(), (20, 10, 440, 290)),
        (page_of_words(), (12, 8, 7, 7)),
        (data.camera(), (230, 120, 48, 48)),
        (data.coins(), (20, 25, 55, 55)),
        (data.text(), (100, 40, 60, 30)),
        (np.random.default_rng(0).integers(0, 256, (200, 300), np.uint8), (101, 53, 40, 40)),
    ],
)
def test_the_pyramid_finds_what_the_exhaustive_search_does(image, crop):
    x, y, width, height = crop
    template = image[y : y + height, x : x + width].copy()
    quick, thorough = (find(image, template, search=search, limit=1000) for search in SEARCHES)
    assert (x, y) in places(match for match in quick if match.score == 1)
    for wanted in (match for match in thorough if match.score > 0.83):
        near = [m for m in quick if np.hypot(m.center.x - wanted.center.x, m.center.y - wanted.center.y) < 2]
        assert near, wanted
        assert near[0].score > wanted.score - 0.02


def test_the_pyramid_sees_a_template_that_is_mostly_its_rim():
    def field(text):
        pixels = cv2.rectangle(np.full((40, 160), 255, np.uint8), (0, 0), (159, 39), 0, 3)
        return cv2.putText(pixels, text, (60, 25), cv2.FONT_HERSHEY_PLAIN, 1, 170)

    image = pasted(white()[..., 0].copy(), (field("name"), 21, 30), (field(""), 203, 141))
    assert places(find(image, field("name"))) == [(21, 30), (203, 141)]


def test_a_long_edge_is_placed_by_a_small_mark_at_the_templates_rim():
    image = np.zeros((200, 600), np.uint8)
    image[100:] = 200
    image[70:74, 331:337] = 255
    assert places(find(image, image[70:134, 300:364].copy(), limit=1)) == [(300, 70)]


def test_hundreds_of_copies_are_each_found_once():
    tile = texture(23, 19, blur_px=1)
    image = np.tile(np.pad(tile, ((0, 2), (0, 4)), constant_values=128), (20, 25))
    assert places(find(image, tile, limit=1000)) == [(27 * x, 21 * y) for x in range(25) for y in range(20)]
    assert len(find(image, tile, limit=7)) == 7


@pytest.mark.parametrize("options", [{}, ANY_ANGLE, {"search": "exhaustive"}])
def test_copies_that_touch_overlap_or_lie_in_the_corners_give_one_match_each(options):
    part, spots = texture(48, 48), [(0, 0), (48, 0), (120, 70), (152, 70), (252, 152)]
    image = pasted(texture(300, 200, seed=1), *((part, x, y) for x, y in spots))
    found = places(find(image, part, threshold=0.55, **options))
    assert np.array(found) == pytest.approx(np.array(spots), abs=1)  # the cover pulls the covered copy a little


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("metric", ["correlation", "absolute-difference"])
def test_a_part_cut_off_by_the_frame_is_found_when_allowed(metric, search):
    part, spots = texture(60, 60, blur_px=3), [(-21, 30), (100, 162), (251, -8)]
    image = pasted(texture(300, 200, seed=1), *((part, x, y) for x, y in spots))
    assert find(image, part, metric=metric, search=search) == []
    assert places(find(image, part, metric=metric, search=search, max_outside=0.4)) == spots
    assert places(find(image, part, metric=metric, search=search, max_outside=0.3)) == spots[2:]


@pytest.mark.parametrize("metric", METRICS)
def test_a_template_of_one_colour_is_found_only_where_that_colour_is(metric):
    swatch, same_brightness = np.full((20, 20, 3), (255, 0, 200), np.uint8), np.full((40, 40, 3), 99, np.uint8)
    image = pasted(data.astronaut(), (swatch, 301, 77), (same_brightness, 50, 400))
    assert places(find(image, swatch, metric=metric)) == [(301, 77)]


def test_a_grey_template_of_one_level_is_found_in_a_grey_image():
    swatch = np.full((31, 18), 240, np.uint8)
    assert places(find(pasted(white()[..., 0].copy(), (swatch, 33, 101)), swatch)) == [(33, 101)]


def test_a_pattern_with_no_contrast_in_brightness_is_found():
    flag = np.where(texture(40, 40)[..., None] > 128, (255, 0, 0), (0, 130, 0)).astype(np.uint8)
    assert places(find(pasted(data.astronaut(), (flag, 91, 203)), flag)) == [(91, 203)]


@pytest.mark.parametrize("options", [{}, ANY_ANGLE])
def test_hidden_pixels_play_no_part(options):
    alpha = cv2.fillPoly(np.zeros((70, 70), np.uint8), [np.array([(20, 60), (40, 20), (66, 60)])], 255)
    icon, background = texture(70, 70), pasted(texture(300, 200, seed=1), (np.zeros((200, 150), np.uint8), 0, 0))
    image = pasted(background, (icon, -15, -12, alpha), (icon, 200, 90, alpha))
    matches = find(image, icon, alpha, **options)
    assert places(matches) == [(-15, -12), (200, 90)]
    assert [(match.score, match.box.width) for match in matches] == [(1, 70), (1, 70)]
    assert matches == find(image, np.where(alpha, icon, 7).astype(np.uint8), alpha, **options)


def checkbox(ticked):
    alpha = cv2.rectangle(np.zeros((96, 96), np.uint8), (14, 14), (81, 81), 255, 8)
    if ticked:
        cv2.polylines(alpha, [np.array([(28, 48), (42, 66), (68, 30)])], False, 255, 12)
    return cv2.resize(alpha, (24, 24), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("ticked", [False, True])
def test_a_transparent_icon_of_one_colour_is_found_by_its_shape_and_colour(ticked):
    ink, alpha = np.full((24, 24, 3), (20, 90, 220), np.uint8), checkbox(ticked)
    decoys = (
        (ink.repeat(4, 0).repeat(4, 1), 280, 120),
        (ink, 250, 20, checkbox(not ticked)),
        (ink // 2 + 128, 300, 20, alpha),
    )
    copies = (ink, 60, 90, alpha), (ink, 220, 200, alpha), (ink, 378, -2, alpha)
    image = pasted(white(), (data.astronaut()[:240, :200], 0, 0), *decoys, *copies)
    matches = find(image, ink, alpha)
    assert places(matches) == [(60, 90), (220, 200), (378, -2)]
    assert matches[0].score > 0.99


@pytest.mark.parametrize("size", [(80, 50), (200, 120)])
def test_tightly_cropped_plain_parts_are_found_at_any_angle_even_side_by_side(size):
    part = np.pad(np.full(size[::-1], 200, np.uint8), 2, constant_values=50)
    truths = [(300.3, 400.6, 33), (900, 300, 0), (900, 304 + size[1], 0), (size[0] / 2 + 1.5, size[1] / 2 + 1.5, 0)]
    image = np.full((1080, 1920), 50, np.uint8)
    for truth in truths:
        image = planted(image, part, *truth)
    found = sorted((round(m.center.x, 1), m.center.y) for m in find(image, part, **ANY_ANGLE))
    assert np.array(found) == pytest.approx(np.array(sorted(truths))[:, :2], abs=0.2)


def test_a_thin_transparent_ring_is_found():
    alpha, icon = cv2.circle(np.zeros((50, 50), np.uint8), (25, 25), 23, 255, 1), texture(50, 50)
    assert places(find(pasted(texture(200, 150, seed=1), (icon, 77, 31, alpha)), icon, alpha)) == [(77, 31)]


def test_colour_states_are_told_apart_unless_ignored():
    image = pasted(white(), (button("#9a9a9a"), 10, 20), (button("#cf222e"), 200, 20), (GREEN, 150, 150))
    assert places(find(image, GREEN)) == [(150, 150)]
    assert places(find(image, button("#9a9a9a"))) == [(10, 20)]
    assert len(find(image, GREEN, ignore_colour=True)) == 3
    assert len(find(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), GREEN)) == 3


def test_dimmer_light_and_compression_do_not_count_as_another_colour():
    photo = data.astronaut()
    dim = cv2.imdecode(cv2.imencode(".jpg", (photo * 0.7).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 1)
    assert find(dim, photo[330:410, 130:210].copy())[0].score > 0.9


def test_the_right_caption_ranks_first_and_the_recipes_return_it_alone():
    buttons = {caption: button("#0969da", caption) for caption in ("Save", "Send", "Sale", "Cancel")}
    image = pasted(white(), *((pixels, 13, 9 + 45 * row) for row, pixels in enumerate(buttons.values())))
    assert (
        places(find(image, buttons["Send"])[:1]) == places(find(image, buttons["Send"], threshold=0.98)) == [(13, 54)]
    )
    assert places(find(image, buttons["Send"][8:22, 28:68].copy(), threshold=0.9)) == [(41, 62)]
    for density in (1, 1.5):
        screen, options = cv2.resize(image, None, fx=density, fy=density), TemplateOptions(max_scale=2)
        matches = find_templates(screen, [Cutout(*item) for item in buttons.items()], options).matches
        assert [match.label for match in sorted(matches, key=lambda match: match.box.y)] == list(buttons)


def test_a_small_template_is_found_within_a_large_one():
    image = texture(200, 150)
    templates = [Cutout("dialog", image[20:120, 30:160].copy()), Cutout("icon", image[50:80, 70:100].copy())]
    assert {match.label for match in find_templates(image, templates, TemplateOptions()).matches} == {"dialog", "icon"}


@pytest.mark.parametrize("density", [0.75, 1.5, 2, 3])
def test_a_screen_of_another_density_is_matched_in_its_own_pixels(density):
    screen = cv2.resize(pasted(white(), (GREEN, 200, 120)), None, fx=density, fy=density, interpolation=cv2.INTER_CUBIC)
    (match,) = find(screen, GREEN, min_scale=0.5, max_scale=3)
    assert match.box.row == pytest.approx(np.multiply((200, 120, 96, 30), density), abs=0.7)


def test_the_nearest_miss_is_reported_only_when_nothing_matches():
    def search(image):
        return find_templates(image, [Cutout("part", part)], TemplateOptions())

    part = texture(50, 50)
    worn = pasted(part, (texture(20, 50, seed=2), 0, 0))
    missed = search(pasted(np.full((150, 200), 128, np.uint8), (worn, 90, 40)))
    assert missed.matches == []
    assert 0.4 < missed.best_rejected.score < 0.8
    assert missed.best_rejected.box.row == pytest.approx((90, 40, 50, 50), abs=1)
    assert search(np.zeros((150, 200), np.uint8)).best_rejected is None
    assert search(pasted(texture(200, 150, seed=1), (part, 9, 9), (worn, 90, 40))).best_rejected is None


def test_the_answer_does_not_depend_on_the_cores(monkeypatch):
    def answer(cores):
        monkeypatch.setattr(cpu, "CORES", cores)
        return find(data.coins(), data.coins()[25:80, 20:75].copy(), threshold=0.6, **ANY_ANGLE)

    assert answer(1) == answer(4) != []


@pytest.mark.parametrize(
    ("template", "mask", "options", "error", "words"),
    [
        (texture(900, 90), None, {}, InputError, "does not fit"),
        (texture(20, 20), np.zeros((20, 20), np.uint8), {}, InputError, "transparent"),
        (texture(20, 20), None, {"min_scale": 0.1, "max_scale": 0.2}, InputError, "too few"),
        (texture(300, 300), None, {"search": "exhaustive", "max_scale": 1.5} | ANY_ANGLE, LimitError, "narrow"),
    ],
)
def test_what_cannot_be_searched_is_refused(template, mask, options, error, words):
    with pytest.raises(error, match=words):
        find(np.zeros((600, 800), np.uint8), template, mask, **options)


@given(st.data())
def test_any_crop_of_any_small_image_is_found(draws):
    width, height = (draws.draw(st.sampled_from([1, 2, 3, 17, 64, 301])) for _ in range(2))
    image = np.random.default_rng(0).integers(0, draws.draw(st.sampled_from([1, 256])), (height, width), np.uint8)
    columns, rows = draws.draw(st.integers(1, width)), draws.draw(st.integers(1, height))
    metric = draws.draw(st.sampled_from(["correlation", "squared-difference"]))
    assert find(image, image[-rows:, -columns:].copy(), metric=metric, limit=1)[0].score == 1


def test_a_likeness_against_the_frame_does_not_slide_out_of_it():
    ramp = np.add.outer(np.where(np.arange(120) < 60, 0, 120), np.linspace(0, 100, 200) ** 2 / 100).astype(np.uint8)
    quick, thorough = (find(ramp[:, :150].copy(), ramp[30:94, 136:].copy(), search=s, limit=1) for s in SEARCHES)
    assert places(quick) == places(thorough) == [(86, 30)]


def test_an_exact_copy_is_placed_along_a_jagged_diagonal():
    rows, columns = np.mgrid[:200, :200]
    jitter = np.random.default_rng(0).integers(0, 2, (200, 1))
    image = np.where((columns - rows + jitter) % 31 < 11, 0, 255).astype(np.uint8)
    for x, y in [(57, 83), (20, 31), (101, 40), (66, 66)]:
        assert find(image, image[y : y + 64, x : x + 64].copy(), limit=1)[0].score == 1
