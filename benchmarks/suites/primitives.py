"""Edges, lines, circles, outlines, blobs and corners, in photos and in drawings whose answers are known."""

from functools import cache

import cv2
import numpy as np

from benchmarks.inputs import SIZES, decode, jpeg, own, png, scene

SHAPE = np.array([(-40, -30), (10, -30), (10, -10), (40, 0), (20, 30), (-10, 12), (-40, 28)]) * 1.2
PLACES = np.array([(x, y) for x in (90, 240, 400, 550) for y in (90, 240, 390)], float)


def run(bench):
    photos = {name: {"image": jpeg(scene(*SIZES[name]))} for name in ("200×150", "640×480", "12 MP")}
    photos |= {name: {"image": jpeg(image)} for name, image in hard_scenes().items()}
    for name, photo in photos.items():
        if name in SIZES:
            bench.race(f"detect/edges, mask, {name}", "detect/edges", [photo | {"output": "mask"}], edge_mask)
            bench.race(f"detect/corners, {name}", "detect/corners", [photo], corners, _unscored)
        bench.race(f"detect/lines, {name}", "detect/lines", [photo], lines, _unscored)
        if name != "12 MP":
            bench.race(f"detect/edges, chains, {name}", "detect/edges", [photo], chains, _unscored)
    for name in ("200×150", "640×480"):
        bench.race(f"detect/blobs, {name}", "detect/blobs", [photos[name]], blobs)
        bench.race(f"detect/circles, {name}", "detect/circles", [photos[name]], circles)
    request = photos["640×480"] | {"output": "overlay"}
    bench.race("detect/lines, overlay, 640×480", "detect/lines", [request], drawn_lines)

    for route, kind, peer in (("circles", "discs", circles), ("lines", "bars", lines), ("corners", "shapes", corners)):
        image, truth = drawing(kind, 3)
        bench.race(
            f"detect/{route}, drawn, 1920×1440", f"detect/{route}", [{"image": image}], peer, found(truth, route)
        )
    template = png(
        cv2.fillPoly(np.zeros((101, 121), np.uint8), [np.int32(SHAPE * 16 + (960, 800))], 255, cv2.LINE_AA, 4)
    )
    for title, turn in (("upright", 0), ("any angle", 180)):
        image, _ = drawing("shapes", 1, turn)
        request = {"image": image, "template": template, "min_angle": -turn, "max_angle": turn}
        bench.race(f"detect/outline, {title}, 640×480", "detect/outline", [request], outline, found(PLACES, "matches"))
    request = photos["200×150"] | {"template": template, "min_angle": 0, "max_angle": 0}
    bench.race("detect/outline, upright, absent, 200×150", "detect/outline", [request], outline)


def hard_scenes():
    """At 640×480, by name."""
    grain = np.random.default_rng(0).normal(0, 25, (480, 640, 3))
    tile = cv2.rectangle(np.full((24, 24, 3), 200, np.uint8), (2, 2), (12, 9), (30, 60, 90), cv2.FILLED)
    cv2.circle(tile, (16, 17), 5, (120, 20, 20), cv2.FILLED, cv2.LINE_AA)
    return {
        "noisy": np.uint8((scene(640, 480, 2) + grain).clip(0, 255)),
        "repetitive": np.tile(tile, (20, 27, 1))[:, :640],
    }


def _unscored(*_):
    return "the peer gives no scores"


@cache
def drawing(kind, scale, turn_deg=180):
    """A JPEG of twelve shapes on a shaded, noisy ground, and their centres, sides' middles or corners."""
    rng, picture, truth = np.random.default_rng(1), np.full((480 * scale, 640 * scale), 110, np.uint8), []
    circle = np.array([(np.cos(angle), np.sin(angle)) for angle in np.radians(range(360))])
    for place in PLACES:
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-turn_deg, turn_deg), 1)[:, :2]
        bar = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * rng.uniform(22, 48, 2)
        polygon = scale * (place + {"discs": circle * rng.uniform(5, 70), "bars": bar, "shapes": SHAPE}[kind] @ turn.T)
        level = 110 + rng.choice((-1, 1)) * rng.uniform(50, 90)
        cv2.fillPoly(picture, [np.int32(polygon * 16 + 0.5)], level, cv2.LINE_AA, 4)
        truth += list(
            {"discs": [scale * place], "bars": (polygon + np.roll(polygon, 1, 0)) / 2, "shapes": polygon}[kind]
        )
    noisy = picture + np.linspace(0, 40, picture.shape[1]) + rng.normal(0, 4, picture.shape)
    return jpeg(np.uint8(noisy.clip(0, 255))), np.array(truth)


def found(truth, field):
    def middle(result):
        points = [result[key] for key in ("center", "start", "end") if key in result] or [result]
        return np.mean([(point["x"], point["y"]) for point in points], axis=0)

    def tally(answers):
        places = np.reshape([middle(result) for result in answers[0][field]], (-1, 1, 2))
        errors = np.linalg.norm(places - truth, axis=2).min(axis=0, initial=99)
        hits = errors[errors < 6]
        return f"{len(hits)} of {len(truth)} within {np.median(hits):.2f} px (median), {len(places) - len(hits)} extra"

    return lambda ours, theirs: f"{tally(ours)}; peer {tally(theirs)}"


def _canny(grey):
    return cv2.Canny(cv2.GaussianBlur(grey, (5, 5), 1), 40, 80, L2gradient=True)


def _point(x, y, *_):
    return {"x": x, "y": y}


def edge_mask(fields):
    """OpenCV Canny."""
    return png(_canny(decode(fields["image"])))


def chains(fields):
    """OpenCV Canny and findContours."""
    contours = cv2.findContours(_canny(decode(fields["image"])), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    longest = (cv2.approxPolyDP(each, 1, False).reshape(-1, 2) for each in sorted(contours, key=len)[-100:])
    return {"chains": [[{"x": x, "y": y} for x, y in chain.tolist()] for chain in longest]}


def _segments(grey):
    edges = _canny(grey)
    length = max(edges.shape) / 20
    segments = cv2.HoughLinesP(edges, 1, np.pi / 180, int(length * 0.6), None, length, length / 5)
    return np.empty((0, 4), np.int32) if segments is None else segments.reshape(-1, 4)[:100]


def lines(fields):
    """OpenCV HoughLinesP."""
    rows = _segments(decode(fields["image"])).tolist()
    return {"lines": [{"start": _point(*row), "end": _point(*row[2:])} for row in rows]}


def drawn_lines(fields):
    """OpenCV HoughLinesP."""
    image = decode(fields["image"], colour=True)
    ends = _segments(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)).reshape(-1, 2, 2)
    return png(cv2.polylines(image, list(ends), False, (0, 255, 0), 2, cv2.LINE_AA))


def circles(fields):
    """OpenCV HoughCircles, its newer method."""
    grey = cv2.GaussianBlur(decode(fields["image"]), (5, 5), 1)
    rows = cv2.HoughCircles(grey, cv2.HOUGH_GRADIENT_ALT, 1.5, 10, param1=300, param2=0.8, minRadius=5)
    return {"circles": [] if rows is None else [{"center": _point(*row), "radius": row[2]} for row in rows[0].tolist()]}


def corners(fields):
    """OpenCV goodFeaturesToTrack."""
    grey = decode(fields["image"])
    places = cv2.goodFeaturesToTrack(grey, 100, 0.06, 5, blockSize=5)
    places = cv2.cornerSubPix(
        grey, places, (3, 3), (-1, -1), (cv2.TERM_CRITERIA_COUNT + cv2.TERM_CRITERIA_EPS, 4, 0.05)
    )
    return {"corners": [_point(*place) for place in places.reshape(-1, 2).tolist()]}


def blobs(fields):
    """OpenCV's difference of Gaussians, in SIFT."""
    keypoints = own("blobs", lambda: cv2.SIFT_create(100)).detect(decode(fields["image"]))
    return {"blobs": [{"center": _point(*each.pt), "radius": each.size} for each in keypoints]}


def outline(fields):
    """OpenCV GeneralizedHoughBallard, every 6°."""
    grey, template = cv2.GaussianBlur(decode(fields["image"]), (5, 5), 1), decode(fields["template"])
    edges, slopes = cv2.Canny(grey, 40, 80), [cv2.Sobel(grey, cv2.CV_32F, x, 1 - x) for x in (1, 0)]
    ballard, peaks = cv2.createGeneralizedHoughBallard(), []
    ballard.setLevels(36)
    ballard.setDp(2)
    ballard.setVotesThreshold(100)
    for angle in range(int(fields["min_angle"]), int(fields["max_angle"]) + 1, 6):
        turned = cv2.warpAffine(
            template, np.add(cv2.getRotationMatrix2D((60, 50), angle, 1), [[0, 0, 0], [0, 0, 10]]), (121, 121)
        )
        for polarity in (turned, ~turned):
            ballard.setTemplate(cv2.GaussianBlur(polarity, (5, 5), 1))
            places, votes = ballard.detect(edges, *slopes)
            peaks += [] if places is None else zip(votes[0, :, 0].tolist(), places[0, :, :2].tolist(), strict=True)
    kept = []
    for _, place in sorted(peaks, reverse=True):
        kept += [] if any(abs(x - place[0]) + abs(y - place[1]) < 60 for x, y in kept) else [place]
    return {"matches": [{"center": _point(*place)} for place in kept]}
