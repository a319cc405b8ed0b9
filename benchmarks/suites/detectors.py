"""Shipped and trained detectors beside OpenCV 4's."""

from functools import partial

import cv2
import numpy as np

from benchmarks.harness import timed
from benchmarks.inputs import SIZES, decode, jpeg, own, scene, zipped
from benchmarks.suites.cascades import FILES, detections

ROUTE = "detect/objects"
NOISE = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)


def opencv_faces(fields):
    """OpenCV 4 stock face cascade."""
    cascade = own("faces", lambda: cv2.CascadeClassifier(str(FILES["stumps"])))
    smallest = (int(fields.get("min_size", 24)),) * 2
    return detections(cascade.detectMultiScale(decode(fields["image"]), 1.1, 3, minSize=smallest))


def opencv_people(fields):
    """OpenCV 4 `HOGDescriptor`, 64×128, step 1.05."""
    hog = cv2.HOGDescriptor()
    hog.setSVMDetector(hog.getDefaultPeopleDetector())
    return detections(hog.detectMultiScale(decode(fields["image"]), 0, (8, 8), (8, 8), 1.05)[0])


def race_sizes(bench, title, route, peer, sizes, **options):
    for name in sizes:
        if bench.wants(f"{title}, {name}"):
            images = [NOISE] if name == "noise" else [scene(*SIZES[name], seed) for seed in range(2)]
            bench.race(f"{title}, {name}", route, [{"image": jpeg(image), **options} for image in images], peer)


def score(bench, title, model, folder, seconds=None):
    report = bench.ours.result(f"models/{model}/evaluate", dataset=zipped(folder))
    bench.row(title, seconds, note=f"AP {report['average_precision']:.3f}, F1 {report['f1']:.3f}")


def time_trainers(bench):
    for kind, name, folder, options in [
        ("cascade", "UIUC cars", "cars", {}),
    ]:
        if bench.wants(title := f"Training `{kind}` on {name}"):
            seconds, model = timed(bench.ours.train, kind, dataset=zipped(bench.data / folder / "train"), **options)
            score(bench, title, model, bench.data / folder / "test", seconds)


def run(bench):
    race, usual = partial(race_sizes, bench), ["200×150", "640×480", "1920×1080", "noise"]
    race("Faces", "detect/faces", opencv_faces, usual)
    race("Faces from 120 px", "detect/faces", opencv_faces, ["12 MP"], min_size=120)
    race("Faces, overlay", "detect/faces", None, ["640×480"], output="overlay")
    race("Faces, any angle", "detect/faces", None, ["640×480"], min_angle=-180, max_angle=180)
    race("People", ROUTE, opencv_people, usual[1:], model="people")
    if bench.data:
        time_trainers(bench)
        for model in ("faces", "people", "cars"):
            if bench.wants(title := f"Shipped `{model}` on its test set, at an overlap of 0.5"):
                score(bench, title, model, bench.data / model / "test")
