"""Calipers, shapes and their structure, beside scikit-image."""

import cv2
import numpy as np
from skimage import measure

from benchmarks.inputs import decode, jpeg, png, zipped


def regionprops(fields):
    """scikit-image `regionprops`."""
    names = "area bbox centroid perimeter orientation eccentricity axis_major_length axis_minor_length solidity"
    names += " euler_number moments moments_central moments_hu"
    regions = measure.regionprops(measure.label(decode(fields["image"]) > 127))
    return {"shapes": [{name: np.asarray(region[name]).tolist() for name in names.split()} for region in regions]}


def profile_line(fields):
    """scikit-image `profile_line` and the steepest sample."""
    start, end = ([float(number) for number in fields[key].split(",")][::-1] for key in ("start", "end"))
    slopes = np.diff(measure.profile_line(decode(fields["image"]), start, end, linewidth=15, order=1))
    return {"edges": [{"distance": float(np.abs(slopes).argmax() + 0.5)}]}


def caliper(bench):
    truths = 200 + np.arange(16) / 16
    rng, requests = np.random.default_rng(0), []
    for truth in truths:
        step = cv2.GaussianBlur(np.tile(60 + 130 * (np.arange(640) + 0.5 - truth).clip(0, 1), (480, 1)), (0, 0), 0.8)
        image = np.rint(step + rng.normal(0, 2, step.shape)).astype(np.uint8)
        requests.append({"image": jpeg(image, 95), "start": "0,240", "end": "639,240", "width": 15})

    def note(*sides):
        ours, theirs = (np.abs([answer["edges"][0]["distance"] for answer in side] - truths).max() for side in sides)
        return f"worst error {ours:.3f} px; peer {theirs:.2f} px"

    bench.race("Caliper, 15 px wide, noisy 640×480", "describe/profile", requests, profile_line, note)


def blobs(rng):
    """A thousand, at 1920×1080."""
    image = np.zeros((1080, 1920), np.uint8)
    for cell in range(1000):
        centre = np.array([cell % 40 * 48 + 24, cell // 40 * 43 + 22])
        for axes in ((17, rng.integers(3, 9)), (rng.integers(8, 16), 5)):
            cv2.ellipse(
                image, centre.tolist(), [int(each) for each in axes], rng.uniform(0, 180), 0, 360, 255, cv2.FILLED
            )
    return image


def shapes(bench):
    request = {"image": png(blobs(np.random.default_rng(0)))}

    def note(*sides):
        return "{} shapes; peer {}".format(*(len(answers[0]["shapes"]) for answers in sides))

    corner = {"image": png(blobs(np.random.default_rng(0))[:150, :200])}
    bench.race("Shapes, 200×150", "describe/shapes", [corner], regionprops, note)
    bench.race("Shapes, 1,000 regions", "describe/shapes", [request], regionprops, note)
    bench.race("Shapes, 1,000 regions, overlay", "describe/shapes", [request | {"output": "overlay"}])
    bench.race("Structure, 1,000 regions", "describe/structure", [request])
    if bench.data and bench.wants("Silhouettes, MPEG-7"):
        model = bench.ours.train("shapes", dataset=zipped(bench.data / "shapes/train"))
        paths = sorted(bench.data.glob("shapes/test/*/*"))

        def accuracy(ours):
            right = [answer["scores"][0]["label"] == path.parent.name for answer, path in zip(ours, paths, strict=True)]
            return f"accuracy {np.mean(right):.3f}"

        requests = [{"image": path.read_bytes(), "model": model} for path in paths]
        bench.race("Silhouettes, MPEG-7", "classify/image", requests, note=accuracy)


def run(bench):
    caliper(bench)
    shapes(bench)
