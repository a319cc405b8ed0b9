"""The HOG descriptor and detector beside OpenCV 4's and dlib's."""

import json
import pickle
from functools import partial

import cv2
import dlib
import numpy as np

from benchmarks.harness import CORES, timed
from benchmarks.inputs import decode, jpeg, own, scene, zipped
from benchmarks.suites.cascades import detections
from benchmarks.suites.detectors import ROUTE, opencv_people, race_sizes

_trained = {}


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


def dlib_training(fields):
    """dlib `train_simple_object_detector`."""
    marked = [np.reshape(boxes, (-1, 4)) for boxes in json.loads(fields["boxes"])]
    # It refuses boxes of mixed shapes, and any smaller than its window, so those photos are left out.
    sizes = np.vstack(marked)[:, 2:]
    area, shape = (
        min(6400, np.percentile(sizes.prod(axis=1), 25)),
        np.median(sizes[:, 0] / sizes[:, 1]) ** np.array([0.5, -0.5]),
    )
    images, rectangles = [], []
    for file, boxes in zip(fields["image"], marked, strict=True):
        if (boxes[:, 2:].prod(axis=1) >= area).all():
            images.append(decode(file, colour=True))
            sides = np.rint(np.sqrt(boxes[:, 2:].prod(axis=1, keepdims=True)) * shape)
            rows = np.hstack([boxes[:, :2], sides]).astype(int).tolist()
            rectangles.append([dlib.centered_rect(dlib.point(x, y), width, height) for x, y, width, height in rows])
    options = dlib.simple_object_detector_training_options()
    options.C, options.num_threads, options.detection_window_size = 5, CORES, int(area)
    _trained["detector"] = pickle.dumps(dlib.train_simple_object_detector(images, rectangles, options))
    return {"photos": len(images)}


def dlib_detection(fields):
    """dlib `simple_object_detector`."""
    detector = own(_trained["detector"], lambda: pickle.loads(_trained["detector"]))
    return detections(
        (box.left(), box.top(), box.width(), box.height()) for box in detector(decode(fields["image"], colour=True))
    )


def signs(folder, copies):
    """Each photo's file, its size, and its signs' centres and sizes as shares of that. Each copy is larger."""
    photos = []
    for path in sorted(folder.glob("images/*")):
        image, boxes = decode(path.read_bytes(), colour=True), []
        for line in (folder / f"labels/{path.stem}.txt").read_text().splitlines():
            if line.startswith("1 "):
                pairs = np.array(line.split()[1:], float).reshape(-1, 2)
                boxes.append(
                    pairs if len(pairs) == 2 else [(pairs.min(axis=0) + pairs.max(axis=0)) / 2, np.ptp(pairs, axis=0)]
                )
        for copy in range(copies):
            size = np.add(image.shape[1::-1], 2 * copy)
            photos.append((jpeg(cv2.resize(image, size)), size, np.reshape(boxes, (-1, 4))))
    return photos


def quality(bench, model, folder):
    report = bench.ours.result(f"models/{model}/evaluate", dataset=zipped(folder))
    return f"AP {report['average_precision']:.3f}, F1 {report['f1']:.3f}"


def race_training(bench, title, copies):
    photos, files = signs(bench.data / "custom/train", copies), {}
    for number, (file, _, boxes) in enumerate(photos):
        files |= {f"{number}.jpg": file, f"{number}.txt": "\n".join(f"0 {x} {y} {w} {h}" for x, y, w, h in boxes)}
    ours_s, model = timed(bench.ours.train, "hog", dataset=zipped(files | {"classes.txt": "Sign"}))
    in_pixels = json.dumps([(boxes * np.tile(size, 2)).tolist() for _, size, boxes in photos])
    peer_s, used = timed(bench.ask_peer, dlib_training, image=[file for file, *_ in photos], boxes=in_pixels)
    note = (
        f"{quality(bench, model, bench.data / 'custom/test')}; the peer takes {used['photos']} of {len(photos)} photos"
    )
    bench.row(title, ours_s, dlib_training, peer_s, note)
    return model


def race_signs(bench):
    title = "`hog` on stop signs"
    if bench.wants(f"{title}, training") or bench.wants(f"{title}, detecting"):
        model = race_training(bench, f"{title}, training", 1)
        photos = [{"image": path.read_bytes(), "model": model} for path in sorted(bench.data.glob("custom/test/*.jpg"))]
        bench.race(f"{title}, detecting, 512×512", ROUTE, photos[:30], dlib_detection)
        race_sizes(bench, f"{title}, detecting", ROUTE, dlib_detection, ["200×150", "1920×1080"], model=model)
    if bench.wants(tenfold := f"{title}, training on ten times the photos"):
        race_training(bench, tenfold, 10)


def run(bench):
    race, usual = partial(race_sizes, bench), ["200×150", "640×480", "1920×1080", "noise"]
    if any(bench.wants(f"HOG scan at step 1.05, {name}") for name in usual):
        model = bench.ours.train("hog", dataset=figures_dataset(), object_size=67, cell_size=8, min_size=43)
        race("HOG scan at step 1.05", ROUTE, opencv_people, usual[1:], model=model, scale_factor=1.05)
    race("HOG descriptor", "describe/hog", opencv_descriptor, usual[:3], output="npz")
    if not bench.data:
        return
    race_signs(bench)
    if bench.wants(title := "`hog` on UIUC cars, training"):
        seconds, model = timed(bench.ours.train, "hog", dataset=zipped(bench.data / "cars/train"))
        bench.row(title, seconds, note=quality(bench, model, bench.data / "cars/test"))
