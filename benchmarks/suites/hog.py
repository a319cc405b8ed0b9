"""The HOG descriptor and detector beside OpenCV 4's."""

from functools import partial

import cv2
import numpy as np

from benchmarks.harness import timed
from benchmarks.inputs import decode, jpeg, scene, zipped
from benchmarks.suites.detectors import ROUTE, opencv_people, race_sizes, score


def opencv_descriptor(fields):
    """OpenCV 4 `HOGDescriptor.compute`."""
    image = decode(fields["image"], colour=True)
    window = image.shape[1] // 8 * 8, image.shape[0] // 8 * 8
    return cv2.HOGDescriptor(window, (16, 16), (8, 8), (8, 8), 9, 1, -1, 0, 0.2, True).compute(image).tobytes()


def figures_dataset():
    """Stick figures, of the shape that gives OpenCV's 64×128 window."""
    files = {}
    for seed in range(12):
        image, x, y = cv2.cvtColor(scene(640, 480, seed), cv2.COLOR_RGB2GRAY), 40 * seed + 20, 25 * seed + 20
        limbs = np.array([(0, 120), (22, 70), (44, 120), (22, 70), (22, 0), (22, 25), (0, 55), (22, 25), (44, 55)])
        cv2.polylines(image, [np.add(limbs, (x, y))], False, 255 * (seed % 2), 7)
        files[f"{seed}.jpg"] = jpeg(image)
        files[f"{seed}.txt"] = f"0 {(x + 22) / 640} {(y + 60) / 480} {52 / 640} {128 / 480}"
    return zipped(files)


def run(bench):
    race, usual = partial(race_sizes, bench), ["200×150", "640×480", "1920×1080", "noise"]
    if any(bench.wants(f"HOG scan at step 1.05, {name}") for name in usual):
        model = bench.ours.train("hog", dataset=figures_dataset(), object_size=67, cell_size=8, min_size=43)
        race("HOG scan at step 1.05", ROUTE, opencv_people, usual[1:], model=model, scale_factor=1.05)
    race("HOG descriptor", "describe/hog", opencv_descriptor, usual[:3], output="npz")
    for name, folder, options in [("stop signs", "custom", {"classes": "Sign"}), ("UIUC cars", "cars", {})]:
        if bench.data and bench.wants(title := f"Training `hog` on {name}"):
            seconds, model = timed(bench.ours.train, "hog", dataset=zipped(bench.data / folder / "train"), **options)
            score(bench, title, model, bench.data / folder / "test", seconds)
