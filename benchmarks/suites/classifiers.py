"""Classifiers and faces, beside OpenCV's bag of words and face recognisers."""

import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from benchmarks.harness import CORES, timed
from benchmarks.inputs import SIZES, decode, jpeg, own, scene, single_threaded, zipped

_GRID = [(x, y) for y in range(4, 256, 8) for x in range(4, 256, 8)]
_WORDS = 200
learned = {}


def labelled(dataset):
    with zipfile.ZipFile(io.BytesIO(dataset)) as archive:
        names = archive.namelist()
        return [decode(archive.read(name)) for name in names], [PurePosixPath(name).parent.name for name in names]


def dense_sift(image):
    keypoints = own("grid", lambda: [cv2.KeyPoint(x, y, 4, 0) for x, y in _GRID])
    return own("sift", cv2.SIFT_create).compute(cv2.resize(image, (256, 256)), keypoints)[1]


def _pyramid(descriptors):
    words, (x, y) = learned["codebook"].predict(descriptors), np.transpose(_GRID)
    regions = [(y * across // 256 * across + x * across // 256, across**2) for across in (1, 2, 4)]
    return np.sqrt(np.concatenate([np.bincount(at * _WORDS + words, minlength=n * _WORDS) for at, n in regions]) / 1024)


def pyramids(images):
    """Learn the words, and give a vector for each image."""
    from sklearn.cluster import MiniBatchKMeans

    single_threaded()
    with ThreadPoolExecutor(CORES) as pool:
        described = list(pool.map(dense_sift, images))
    learned["codebook"] = MiniBatchKMeans(_WORDS, random_state=0).fit(np.vstack(described)[::11])
    return [_pyramid(each) for each in described]


def train_pyramid(fields):
    """OpenCV 4 dense SIFT, spatial pyramid, scikit-learn SVM."""
    from sklearn.svm import LinearSVC

    images, labels = labelled(fields["dataset"])
    learned["svm"] = LinearSVC().fit(pyramids(images), labels)
    return {}


def pyramid(fields):
    """OpenCV 4 dense SIFT, spatial pyramid, scikit-learn SVM."""
    return {"scores": [{"label": str(learned["svm"].predict([_pyramid(dense_sift(decode(fields["image"])))])[0])}]}


def train_lbph(fields):
    """OpenCV 4 LBPH face recogniser."""
    images, labels = labelled(fields["dataset"])
    learned["names"], numbers = np.unique(labels, return_inverse=True)
    learned["lbph"] = cv2.face.LBPHFaceRecognizer_create()
    learned["lbph"].train(images, numbers)
    return {}


def _lbph_scores(face):
    return [{"label": str(learned["names"][learned["lbph"].predict(face)[0]])}]


def lbph(fields):
    """OpenCV 4 LBPH face recogniser."""
    return {"scores": _lbph_scores(decode(fields["image"]))}


def cascade_and_lbph(fields):
    """OpenCV 4 Haar cascade and LBPH."""
    grey = decode(fields["image"])
    cascade = own("haar", lambda: cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml"))
    crops = [grey[y : y + height, x : x + width] for x, y, width, height in cascade.detectMultiScale(grey, 1.1, 3)]
    return {"faces": [{"scores": _lbph_scores(cv2.resize(crop, (92, 92)))} for crop in crops]}


def fft_gist(fields):
    """The usual GIST by FFT, written here in NumPy."""
    radii, angles = (part(np.fft.fftfreq(128) + 1j * np.fft.fftfreq(128)[:, None]) for part in (np.abs, np.angle))

    def bank():
        turns = [np.angle(np.exp(1j * (angles + np.pi * step / 8))) for step in range(8)]
        peaks = 0.3 / 1.85 ** np.arange(4)
        return np.float32([np.exp(-3.5 * (radii / peak - 1) ** 2 - 2 * np.pi * t**2) for peak in peaks for t in turns])

    logs = np.log1p(cv2.resize(decode(fields["image"]), (128, 128), interpolation=cv2.INTER_AREA), dtype=np.float32)
    detail = logs - cv2.GaussianBlur(logs, (0, 0), 6)
    detail /= 0.2 + np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 6))
    energies = np.abs(np.fft.ifft2(np.fft.fft2(detail) * own("gabor", bank)))
    return {"vector": energies.reshape(32, 4, 32, 4, 32).mean(axis=(2, 4)).ravel().tolist()}


def counted_words(fields):
    """OpenCV 4 dense SIFT, scikit-learn words."""
    words = learned["codebook"].predict(dense_sift(decode(fields["image"])))
    return {"counts": np.bincount(words, minlength=_WORDS).tolist()}


def projected(fields):
    """OpenCV 4 `PCAProject` and `PCABackProject`."""
    mean, axes = own(
        "eigen", lambda: cv2.PCACompute(np.random.default_rng(0).random((200, 1920), "f"), None, None, 150)
    )
    pixels = np.float32(cv2.resize(decode(fields["image"]), (40, 48), interpolation=cv2.INTER_AREA)).reshape(1, -1)
    coefficients = cv2.PCAProject(pixels, mean, axes)
    error = cv2.norm(pixels, cv2.PCABackProject(coefficients, mean, axes))
    return {"coefficients": coefficients[0].tolist(), "error": error}


def race_on_test_folder(bench, title, model, folder, peer):
    paths = sorted(folder.glob("test/*/*"))

    requests = [{"image": path.read_bytes(), "model": model} for path in paths]

    def note(*_):
        with ThreadPoolExecutor(CORES) as pool:
            theirs = list(pool.map(lambda request: bench.ask_peer(peer, **request), requests))
        sides = bench.ours.each("classify/image", requests), theirs
        right = [[a["scores"][0]["label"] == path.parent.name for a, path in zip(s, paths, strict=True)] for s in sides]
        return "accuracy {:.3f}; peer {:.3f}".format(*np.mean(right, axis=1))

    bench.ours.call("classify/image", **requests[0])  # the first request loads the model
    bench.race(title, "classify/image", requests[::12], peer, note)


def evaluated(bench, folder, kind="classifier", **options):
    model = bench.ours.train(kind, dataset=zipped(folder / "train"), **options)
    return bench.ours.result(f"models/{model}/evaluate", dataset=zipped(folder / "test"))


def on_any_images(bench):
    photos = {
        f"{label}/{n}.jpg": jpeg(scene(640, 480, label)[n * 30 :, n * 40 :]) for label in range(4) for n in range(6)
    }

    def wants(job):
        return any(bench.wants(f"{job}, {name}") for name in SIZES)

    if wants("classify/image, auto"):
        model = bench.ours.train("classifier", dataset=zipped(photos))
        bench.ask_peer(train_pyramid, dataset=zipped(photos))
        for name, size in SIZES.items():
            requests = [{"image": jpeg(scene(*size)), "model": model}]
            bench.race(f"classify/image, auto, {name}", "classify/image", requests, pyramid)
    if wants("describe/bow"):
        bench.ask_peer(train_pyramid, dataset=zipped(photos))
    for name in ("640×480", "12 MP"):
        requests = [{"image": jpeg(scene(*SIZES[name]))}]
        bench.race(f"describe/gist, {name}", "describe/gist", requests, fft_gist)
        bench.race(f"describe/bow, {name}", "describe/bow", requests, counted_words)
        bench.race(f"describe/eigen, {name}", "describe/eigen", requests, projected)
    if wants("classify/faces"):
        dataset = zipped({f"pilot/{width}.jpg": jpeg(scene(width, width)) for width in (400, 500)})
        model = bench.ours.train("eigenfaces", dataset=dataset)
        bench.ask_peer(train_lbph, dataset=dataset)
        for name in ("640×480", "1920×1080"):
            requests = [{"image": jpeg(scene(*SIZES[name])), "model": model}]
            bench.race(f"classify/faces, {name}", "classify/faces", requests, cascade_and_lbph)


def on_categories(bench):
    for name in ("scenes", "objects"):
        if bench.wants(title := f"classifier, {name}"):
            dataset = zipped(bench.data / name / "train")
            ours_s, model = timed(bench.ours.train, "classifier", dataset=dataset)
            peer_s, _ = timed(bench.ask_peer, train_pyramid, dataset=dataset)
            bench.row(f"{title}: training", ours_s, train_pyramid, peer_s)
            race_on_test_folder(bench, title, model, bench.data / name, pyramid)
    for name, options in (("scenes", {"features": "gist"}), ("views", {"features": "pca", "classifier": "manifold"})):
        if bench.wants(title := f"classifier, {name}, {' '.join(options.values())}"):
            bench.row(title, note=f"accuracy {evaluated(bench, bench.data / name, **options)['accuracy']:.3f}")


def against_codebook_size(bench):
    for words in (2, 5, 10, 50, 200):
        if bench.wants(title := f"rear-views, K = {words}"):
            options = {"folder": bench.data / "rear-views", "features": "bow", "words": words, "pyramid": 0}
            reports = {rule: evaluated(bench, classifier=rule, **options) for rule in ("nearest", "bayes")}
            bench.row(title, note="; ".join(f"{rule} {report['accuracy']:.3f}" for rule, report in reports.items()))


def on_cropped_faces(bench):
    for name in ("identities", "lighting"):
        if bench.wants(title := f"eigenfaces, {name}"):
            dataset = zipped(bench.data / name / "train")
            model = bench.ours.train("eigenfaces", dataset=dataset, detect=False)
            bench.ask_peer(train_lbph, dataset=dataset)
            race_on_test_folder(bench, title, model, bench.data / name, lbph)


def on_uncontrolled_faces(bench):
    """News photos, 64×64 with a face of 40 pixels, found and aligned by the service. Four of each person enrol."""
    listed = json.loads(Path(__file__).with_name("lfw_people.json").read_text())
    with zipfile.ZipFile(bench.data / "faces/train.zip") as archive:

        def files(runs):
            return {f"{folder}/{n}.jpg": archive.read(f"{n:05}.jpg") for folder, numbers in runs for n in numbers}

        train = files((first, range(first, first + 4)) for first, _ in listed["people"])
        known = [(first, range(first + 4, first + count)) for first, count in listed["people"]]
        test = files([*known, ("strangers", listed["strangers"])])
    for features in ("texture", "pixels"):
        if bench.wants(title := f"eigenfaces, uncontrolled, {len(known)} people, {features}"):
            model = bench.ours.train("eigenfaces", dataset=zipped(train), features=features)
            report = bench.ours.result(f"models/{model}/evaluate", dataset=zipped(test))
            bench.row(title, note="; ".join(f"{k} {report[k]:.3f}" for k in ("accuracy", "named", "strangers_named")))


def run(bench):
    on_any_images(bench)
    if bench.data:
        on_categories(bench)
        against_codebook_size(bench)
        on_cropped_faces(bench)
        on_uncontrolled_faces(bench)
