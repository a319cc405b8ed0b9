"""Chamfer matching, golden images, stereo and tracking, beside OpenCV."""

import io
import zipfile

import cv2
import numpy as np
from skimage import data

from benchmarks.harness import timed
from benchmarks.inputs import SIZES, decode, jpeg, scene, zipped
from benchmarks.suites.templates import ANY_ANGLE, opencv, posed


def laid_over(image, reference):
    start = np.eye(2, 3, dtype=np.float32)
    _, warp = cv2.findTransformECC(image, reference, start, cv2.MOTION_EUCLIDEAN, (3, 50, 1e-4))
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return cv2.warpAffine(reference, warp, image.shape[::-1], image.copy(), flags, cv2.BORDER_TRANSPARENT)


def mean_part(fields):
    """OpenCV 4 `findTransformECC`, a mean and a deviation."""
    with zipfile.ZipFile(io.BytesIO(fields["dataset"])) as archive:
        first, *others = (decode(archive.read(name)) for name in archive.namelist())
    parts = np.float32([first, *(laid_over(first, part) for part in others)])
    return {"mean": float(parts.mean(axis=0).mean()), "deviation": float(parts.std(axis=0).mean())}


def difference(fields):
    """OpenCV 4 `findTransformECC` and a threshold."""
    image = decode(fields["image"])
    laid = laid_over(image, decode(fields["reference"]))
    rows = cv2.connectedComponentsWithStats((cv2.absdiff(image, laid) > 40).astype(np.uint8))[2][1:]
    return {"defects": rows[rows[:, 4] >= 20].tolist()}


def sgbm(fields):
    """OpenCV 4 `StereoSGBM`, in its fastest mode."""
    count, mode = int(fields["max_disparity"]) + 1, cv2.STEREO_SGBM_MODE_SGBM_3WAY
    matcher = cv2.StereoSGBM_create(0, count, 5, 200, 800, 1, 63, 10, 60, 2, mode)
    buffer = io.BytesIO()
    np.savez(buffer, disparity=matcher.compute(decode(fields["image"]), decode(fields["right"])) / np.float32(16))
    return buffer.getvalue()


def median_flow(fields):
    """OpenCV 4 `TrackerMedianFlow`, which follows no turn."""
    first, *others = (decode(file, colour=True) for file in fields["image"])
    tracker = cv2.legacy.TrackerMedianFlow_create()
    boxes = [tuple(map(float, fields["box"].split(",")))]
    tracker.init(first, boxes[0])
    boxes += [tracker.update(frame)[1] for frame in others]
    centres = [{"x": x + (width - 1) / 2, "y": y + (height - 1) / 2} for x, y, width, height in boxes]
    return {"frames": [{"match": {"center": centre}} for centre in centres]}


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
    for name, side in (("200×150", 48), ("640×480", 64), ("12 MP", 200)):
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


def golden_training(bench):
    def part(number):
        rng, good = np.random.default_rng(number), cv2.cvtColor(scene(640, 480), cv2.COLOR_RGB2GRAY)
        warp = cv2.getRotationMatrix2D(rng.uniform(0, 480, 2), rng.uniform(-0.3, 0.3), 1)
        moved = cv2.warpAffine(good, warp, (640, 480), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        return jpeg(cv2.convertScaleAbs(moved * rng.uniform(0.95, 1.05) + rng.normal(0, 2, moved.shape)), 95)

    for count in (20, 200):
        if bench.wants(title := f"train/golden, {count} parts of 640×480"):
            dataset = zipped({f"{number}.jpg": part(number) for number in range(count)})
            bench.ours.train("golden", dataset=zipped({"0.jpg": part(0)}))  # the first job starts the workers
            ours_s = timed(bench.ours.train, "golden", dataset=dataset)
            peer_s = timed(bench.ask_peer, mean_part, dataset=dataset)
            bench.row(title, ours_s[0], mean_part, peer_s[0])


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
    for name, most in (("200×150", 31), ("1920×1080", 159)):
        views = {key: jpeg(cv2.resize(view, SIZES[name])) for key, view in (("image", left), ("right", right))}
        bench.race(f"Stereo, {name}", "match/stereo", [request | views | {"max_disparity": most}], sgbm)


def tracking(bench):
    warps = [cv2.getRotationMatrix2D((100, 60), number, 1 + number / 200) for number in range(30)]

    def worst_px(answer):
        found = [
            list(frame["match"]["center"].values()) if frame["match"] else (np.inf, 0) for frame in answer["frames"]
        ]
        return np.linalg.norm(found - np.array(warps) @ (279.5, 124.5, 1), axis=1).max()

    def note(ours, theirs):
        return f"worst error {worst_px(ours[0]):.2f} px; peer {worst_px(theirs[0]):.2f} px"

    frames = [jpeg(cv2.warpAffine(scene(640, 480), warp, (640, 480))) for warp in warps]
    request = {"image": frames, "box": "230,70,100,110"}
    bench.race("Tracking, 30 frames of 640×480", "match/track", [request], median_flow, note)


def run(bench):
    for rows in (chamfer, golden, golden_training, stereo, tracking):
        rows(bench)
