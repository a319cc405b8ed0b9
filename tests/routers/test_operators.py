import json

import numpy as np
import pytest

from tests.drawings import BOX_EDGES, BOX_POINTS, blank, disc, paint, paint_box, photographed

SCENE = photographed(paint(paint(blank(), disc(220, 150, 30), 200), [(40, 40), (120, 40), (120, 100), (40, 100)], 200))
ROI = "20,25,280,200"


@pytest.mark.parametrize(
    ("route", "field", "pick", "expected"),
    [
        ("circles", "circles", lambda each: (each["center"]["x"], each["radius"]), (220, 30)),
        ("blobs", "blobs", lambda each: (each["center"]["y"], each["radius"]), (150, 30)),
        ("lines", "lines", lambda each: (each["start"]["y"], each["length"]), (100, 77)),
        ("corners", "corners", lambda each: (each["x"], each["y"]), (120, 100)),
        ("edges", "chains", lambda each: [max(point[axis] for point in each["points"]) for axis in "xy"], (250, 180)),
    ],
)
def test_primitives_are_in_whole_image_coordinates_and_are_drawn(api, route, field, pick, expected):
    found = api.call(f"detect/{route}", image=SCENE, roi=ROI)[field]
    assert pytest.approx(expected, abs=1.5) in [tuple(pick(each)) for each in found]
    assert np.ptp(api.call(f"detect/{route}", image=SCENE, roi=ROI, output="overlay"), axis=2).any()


def test_edge_pictures_cover_the_whole_image(api):
    mask, strength = (api.call("detect/edges", image=SCENE, roi=ROI, output=each) for each in ("mask", "strength"))
    assert mask.shape == SCENE.shape and set(np.unique(mask)) == {0, 255}
    assert np.median(strength[mask > 0]) == pytest.approx(140, rel=0.1)


def test_the_circles_accumulator_peaks_at_the_centre(api):
    votes = api.call("detect/circles", image=SCENE, output="accumulator")
    assert np.unravel_index(votes.argmax(), votes.shape) == pytest.approx((75, 110), abs=1)
    assert api.call("detect/lines", image=SCENE, output="accumulator").shape[0] == 180


def test_outline(api):
    (match,) = api.call("detect/outline", image=SCENE, template=255 - SCENE[30:111, 30:131], roi=ROI)["matches"]
    assert match["center"] == pytest.approx({"x": 80, "y": 70}, abs=0.1)


def test_spectrum_pictures_and_arrays(api):
    odd = SCENE[:101, :75]
    amplitude = api.call("describe/spectrum", image=odd, output="amplitude")
    assert np.unravel_index(amplitude.argmax(), odd.shape) == (50, 37)
    assert api.call("describe/spectrum", image=odd, output="phase").shape == odd.shape
    assert api.call("describe/spectrum", image=odd, output="wavelet")[0, 0] == pytest.approx(60, abs=2)
    arrays = api.call("describe/spectrum", image=odd, output="npz")
    restored = np.fft.ifft2(np.fft.ifftshift(arrays["amplitude"] * np.exp(1j * np.radians(arrays["phase"]))))
    assert np.abs(restored * odd.size - odd).max() < 0.01 and arrays["diagonal_3"].shape == (13, 10)


def test_statistics_of_a_region(api):
    assert api.call("describe/statistics", image=SCENE, roi="50,50,40,40")["mean"] == pytest.approx(200, abs=0.5)


def test_filter_answers_with_an_image(api):
    assert (api.call("filter", image=SCENE) == SCENE).all()
    steps = json.dumps(["invert", {"op": "add"}])
    assert (api.call("filter", image=SCENE, reference=SCENE, steps=steps, roi=ROI) == np.full((200, 280), 255)).all()


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("gaussian", "expected JSON"),
        ('["blur"]', "'gaussian'"),
        ('[{"op":"box","size":999}]', "size"),
        ('["add"]', "reference"),
    ],
)
def test_filter_says_what_is_wrong(api, steps, cause):
    status, detail = api.refusal("filter", image=SCENE, steps=steps)
    assert status == 422 and cause in detail


def test_alignment_takes_pairs_in_whole_image_coordinates(api):
    picture = blank()
    _, seen = paint_box(picture, (25, 35, 10), 40, 80, 70)
    fields = {"image": photographed(picture), "points": json.dumps(BOX_POINTS), "edges": json.dumps(BOX_EDGES)}
    pairs = json.dumps([[corner, *seen[corner]] for corner in (0, 4, 3)])
    best = api.call("match/alignment", **fields, pairs=pairs, roi="10,5,300,230")["matches"][0]
    assert best["score"] > 0.65 and best["translation"] == pytest.approx({"x": 80, "y": 70})
    assert np.ptp(api.call("match/alignment", **fields, pairs=pairs, output="overlay"), axis=2).any()
    status, detail = api.refusal("match/alignment", **fields, pairs="[[0,1,1],[1,2,2],[2,3,3]]")
    assert status == 422 and "collinear" in detail


def test_views_needs_no_image(api):
    solid = np.array(BOX_POINTS) * 20
    front, side, new = (solid @ [[cos, 0], [0, 1], [sin, 0]] for cos, sin in ((1, 0), (0.8, 0.6), (0.6, 0.8)))
    views, points = json.dumps([front.tolist(), side.tolist()]), json.dumps([*new[:7].tolist(), None])
    answer = api.call("match/views", views=views, points=points)
    assert answer["same_object"] and answer["predicted"][7] == pytest.approx({"x": 72, "y": 50})
