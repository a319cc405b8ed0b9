"""Shipped and trained detectors beside OpenCV 4's and dlib's."""

from functools import partial

import cv2
import dlib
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


def dlib_faces(fields):
    """dlib's HOG face detector."""
    boxes = own("dlib faces", dlib.get_frontal_face_detector)(decode(fields["image"]))
    return detections([(box.left(), box.top(), box.width(), box.height()) for box in boxes])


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


def badges_dataset(count):
    """Photos of 640×480 with two drawn badges each."""
    files, random = {}, np.random.default_rng(0)
    backdrops = [scene(640, 480, seed) for seed in range(8)]
    for number in range(count):
        image, lines = np.roll(backdrops[number % 8], random.integers(480, size=2), (0, 1)), []
        for left in (0, 320):
            x, y, radius = random.integers((left + 50, 50, 20), (left + 270, 430, 48)).tolist()
            cv2.circle(image, (x, y), radius, random.integers(256, size=3).tolist(), cv2.FILLED)
            cv2.drawMarker(image, (x, y), (255, 255, 255), cv2.MARKER_TRIANGLE_UP, radius, 3)
            lines.append(f"0 {x / 640} {y / 480} {radius / 320} {radius / 240}")
        files |= {f"{number}.jpg": jpeg(image), f"{number}.txt": "\n".join(lines)}
    return zipped(files)


def time_trainer(bench):
    for count in (40, 400):
        if bench.wants(title := f"Training `cascade` on {count:,} photos of badges"):
            seconds, card = timed(
                bench.ours.result, "train/cascade", name=f"badges-{count}", dataset=badges_dataset(count)
            )
            bench.row(title, seconds, note=f"held-out F1 {card['quality']['f1']:.3f}")
    if bench.data and bench.wants(title := "Training `cascade` on UIUC cars"):
        seconds, model = timed(bench.ours.train, "cascade", dataset=zipped(bench.data / "cars/train"))
        score(bench, title, model, bench.data / "cars/test", seconds)


def run(bench):
    race, usual = partial(race_sizes, bench), ["200×150", "640×480", "1920×1080", "noise"]
    race("Faces", "detect/faces", opencv_faces, usual)
    race("Faces from 120 px", "detect/faces", opencv_faces, ["12 MP"], min_size=120)
    race("Faces from 72 px", "detect/faces", dlib_faces, usual[1:3], min_size=72)  # the least that dlib finds
    race("Faces, overlay", "detect/faces", None, ["640×480"], output="overlay")
    race("Faces, any angle", "detect/faces", None, ["640×480"], min_angle=-180, max_angle=180)
    race("People", ROUTE, opencv_people, usual[1:], model="people")
    time_trainer(bench)
    if bench.data:
        for model in ("faces", "people", "cars"):
            if bench.wants(title := f"Shipped `{model}` on its test set, at an overlap of 0.5"):
                score(bench, title, model, bench.data / model / "test")
