"""Imported cascades beside OpenCV running the same files; rectangle features, YuNet and fragments."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import timed
from benchmarks.inputs import SIZES, decode, jpeg, own, scene, zipped

ROUTE = "detect/objects"
HAAR, LBP = Path(cv2.data.haarcascades), Path("/usr/share/opencv4/lbpcascades")
FILES = {
    "stumps": HAAR / "haarcascade_frontalface_default.xml",
    "trees": HAAR / "haarcascade_frontalface_alt2.xml",
    "tilted": HAAR / "haarcascade_upperbody.xml",
    "old-format": HAAR / "haarcascade_license_plate_rus_16stages.xml",
    "lbp": LBP / "lbpcascade_frontalface.xml",  # from Debian's opencv-data
}
LIGHT_CELLS = {
    "edge-x": [[0, 1]],
    "edge-y": [[0], [1]],
    "line-x": [[0, 1, 0]],
    "line-y": [[0], [1], [0]],
    "centre": [[0, 0, 0], [0, 1, 0], [0, 0, 0]],
    "checker": [[1, 0], [0, 1]],
}


def detections(boxes):
    names = ("x", "y", "width", "height")
    return {"detections": [{"box": dict(zip(names, map(float, box[:4]), strict=True))} for box in boxes]}


def opencv(fields):
    """OpenCV 4 `CascadeClassifier`."""
    cascade = own(fields["model"], lambda: cv2.CascadeClassifier(str(FILES[fields["model"]])))
    boxes = cascade.detectMultiScale(decode(fields["image"]), 1.1, 3, minSize=(int(fields.get("min_size", 0)),) * 2)
    if fields.get("output") != "overlay":
        return detections(boxes)
    canvas = cv2.imdecode(np.frombuffer(fields["image"], np.uint8), cv2.IMREAD_COLOR)
    for box in boxes:
        cv2.rectangle(canvas, box, (0, 255, 0), 2)
    return cv2.imencode(".png", canvas)[1].tobytes()


def filters(fields):
    """OpenCV 4 `filter2D`."""
    image, features = decode(fields["image"]), []
    for pattern, cells in LIGHT_CELLS.items():
        light = np.kron(cells, np.ones((8, 8), np.float32))
        weights = light / light.sum() - (1 - light) / (1 - light).sum()
        responses = cv2.filter2D(image, cv2.CV_32F, weights, anchor=(0, 0))
        rows, columns = np.subtract(image.shape, light.shape) + 1
        features.append({"pattern": pattern, "responses": responses[:rows:8, :columns:8].tolist()})
    return {"features": features}


def agreement(*sides):
    ours, theirs = (
        {(index, *found["box"].values()) for index, answer in enumerate(side) for found in answer["detections"]}
        for side in sides
    )
    return f"{len(ours & theirs)} identical boxes, {len(ours ^ theirs)} others"


def race_cascades(bench):
    def race(title, model, images, note=agreement, **options):
        if bench.wants(title) and FILES[model].exists():
            bench.ours.call(f"models/{model}", "PUT", file=FILES[model].read_bytes(), replace=True)
            requests = [{"image": jpeg(image), "model": model, "limit": 10_000, **options} for image in images()]
            bench.race(title, ROUTE, requests, opencv, note)

    def photos():
        return [scene(640, 480, seed) for seed in range(4)]

    for model in FILES:
        race(f"Cascade, {model}, 640×480", model, photos)
    for name in ("200×150", "1920×1080"):
        race(f"Cascade, stumps, {name}", "stumps", lambda name=name: [scene(*SIZES[name])])
    race("Cascade, stumps, 12 MP, from 120 px", "stumps", lambda: [scene(*SIZES["12 MP"])], min_size=120)
    race("Cascade, stumps, noise", "stumps", lambda: [np.random.default_rng(0).integers(0, 256, (480, 640), np.uint8)])
    race("Cascade, stumps, smooth", "stumps", lambda: [cv2.blur(scene(640, 480), (61, 61))])
    race("Cascade, stumps, 48 faces", "stumps", lambda: [np.tile(scene(640, 480)[20:180:2, 200:360:2], (6, 8, 1))])
    race("Cascade, stumps, overlay", "stumps", photos, None, output="overlay")


def time_yunet(bench, onnx):
    """Without a peer: OpenCV 4 can't load a file with dynamic shapes."""
    bench.ours.call("models/yunet", "PUT", file=onnx, replace=True)
    for name in ("640×480", "1920×1080"):
        bench.race(f"YuNet, {name}", ROUTE, [{"image": jpeg(scene(*SIZES[name])), "model": "yunet"}])


def time_trainers(bench, cars):
    for title, kind, options in [("Fragments", "fragments", {}), ("Viola-Jones", "cascade", {"method": "viola-jones"})]:
        if not bench.wants(f"{title}, training on UIUC cars"):
            continue
        model, upload = title.lower(), {"dataset": zipped(cars / "train")}
        job = bench.ours.http.post(f"/v1/train/{kind}", files=upload, data={"name": model, **options}).json()
        seconds, _ = timed(bench.ours.finished, job)
        report = bench.ours.result(f"models/{model}/evaluate", dataset=zipped(cars / "test"))
        note = f"AP {report['average_precision']:.3f}, F1 {report['f1']:.3f}"
        bench.row(f"{title}, training on UIUC cars", seconds, note=note)
        bench.race(f"{title}, detecting, 640×480", ROUTE, [{"image": jpeg(scene(640, 480)), "model": model}])


def run(bench):
    race_cascades(bench)
    for name in ("640×480", "1920×1080"):
        bench.race(f"Haar features, {name}", "describe/haar", [{"image": jpeg(scene(*SIZES[name]))}], filters)
    if bench.data:
        time_yunet(bench, (bench.data / "faces/yunet.onnx").read_bytes())
        time_trainers(bench, bench.data / "cars")
