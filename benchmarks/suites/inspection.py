"""Chamfer matching, golden images, stereo and tracking, beside OpenCV."""

import io

import cv2
import numpy as np
from skimage import data

from benchmarks.inputs import SIZES, decode, jpeg, scene
from benchmarks.suites.templates import ANY_ANGLE, opencv, posed


def difference(fields):
    """OpenCV 4 `findTransformECC` and a threshold."""
    image, reference = decode(fields["image"]), decode(fields["reference"])
    start = np.eye(2, 3, dtype=np.float32)
    _, warp = cv2.findTransformECC(image, reference, start, cv2.MOTION_EUCLIDEAN, (3, 50, 1e-4))
    laid = cv2.warpAffine(
        reference, warp, image.shape[::-1], image.copy(), cv2.WARP_INVERSE_MAP | 1, cv2.BORDER_TRANSPARENT
    )
    rows = cv2.connectedComponentsWithStats((cv2.absdiff(image, laid) > 40).astype(np.uint8))[2][1:]
    return {"defects": rows[rows[:, 4] >= 20].tolist()}


def sgbm(fields):
    """OpenCV 4 `StereoSGBM`, in its fastest mode."""
    count, mode = int(fields["max_disparity"]) + 1, cv2.STEREO_SGBM_MODE_SGBM_3WAY
    matcher = cv2.StereoSGBM_create(0, count, 5, 200, 800, 1, 63, 10, 60, 2, mode)
    buffer = io.BytesIO()
    np.savez(buffer, disparity=matcher.compute(decode(fields["image"]), decode(fields["right"])) / np.float32(16))
    return buffer.getvalue()


def chamfer(bench):
    for side in (64, 96, 200):
        cases = [posed(SIZES["1920×1080"], side, angle=41 + 97 * k, seed=k) for k in range(4)]

        def note(ours, _, cases=cases):
            found = [[complex(*match["center"].values()) for match in answer["matches"]] for answer in ours]
            errors = [
                min((abs(each - complex(*truth)) for each in centres), default=np.inf)
                for centres, (_, truth) in zip(found, cases, strict=True)
            ]
            return f"worst error {max(errors):.3f} px; the peer searches one angle"

        title = f"Chamfer, any angle, {side} px template, 1920×1080"
        bench.race(title, "match/chamfer", [request | ANY_ANGLE for request, _ in cases], opencv, note)
    for name, side in (("200×150", 48), ("12 MP", 200)):
        bench.race(f"Chamfer, upright, {name}", "match/chamfer", [posed(SIZES[name], side)[0]], opencv)


def golden(bench):
    def note(*sides):
        return "one faint scratch; defects: {}, peer {}".format(*(len(answers[0]["defects"]) for answers in sides))

    for name, (width, height) in SIZES.items():
        for colour in (False, True) if name == "1920×1080" else (False,):
            good = scene(width, height) if colour else cv2.cvtColor(scene(width, height), cv2.COLOR_RGB2GRAY)
            line = (width // 2, height // 16), (width // 2 + 40, height // 16 + 15)
            bad = cv2.subtract(good, cv2.line(np.zeros_like(good), *line, (25, 25, 25), 2))
            warp = cv2.getRotationMatrix2D((width / 2, height / 3), 0.2, 1)
            bad = cv2.warpAffine(bad, warp, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
            request = {"image": jpeg(cv2.convertScaleAbs(bad, alpha=1.04), 95), "reference": jpeg(good, 95)}
            title = f"Golden, {'colour' if colour else 'grey'}, {name}"
            bench.race(
                title,
                "match/golden",
                [request],
                None if name == "12 MP" else difference,
                None if name == "12 MP" else note,
            )


def stereo(bench):
    left, right, truth = data.stereo_motorcycle()

    def note(*sides):
        shares = (
            np.mean(np.abs(np.load(io.BytesIO(side[0]))["disparity"] - truth)[np.isfinite(truth)] <= 1)
            for side in sides
        )
        return "within a pixel: {:.3f}; peer {:.3f}".format(*shares)

    request = {"image": jpeg(left, 95), "right": jpeg(right, 95), "max_disparity": 63, "output": "npz"}
    bench.race("Stereo, Middlebury motorcycle, 741×500", "match/stereo", [request], sgbm, note)
    larger = {key: jpeg(cv2.resize(view, (1920, 1080))) for key, view in (("image", left), ("right", right))}
    bench.race("Stereo, 1920×1080", "match/stereo", [request | larger | {"max_disparity": 159}], sgbm)


def tracking(bench):
    def frame(number):
        warp = cv2.getRotationMatrix2D((100, 60), number, 1 + number / 200)
        return jpeg(cv2.warpAffine(scene(640, 480), warp, (640, 480)))

    request = {"image": [frame(number) for number in range(30)], "box": "230,70,100,110"}
    bench.race(
        "Tracking, 30 frames of 640×480",
        "match/track",
        [request],
        note=lambda ours: "never lost" if ours[0]["lost_at"] is None else "lost",
    )


def run(bench):
    for rows in (chamfer, golden, stereo, tracking):
        rows(bench)
