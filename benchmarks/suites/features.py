"""Local features, keypoint matching and galleries beside OpenCV's SIFT, ORB and FLANN."""

import io
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA

from benchmarks.harness import CORES, timed
from benchmarks.inputs import SIZES, decode, jpeg, scene, zipped

_catalogue = {}


def _described(detector, fields):
    found, descriptors = detector.detectAndCompute(decode(fields["image"]), None)
    rows = [(*point.pt, point.size, point.angle, point.response) for point in found]
    if fields.get("output") != "npz":
        return {"keypoints": rows, "descriptors": descriptors.astype(np.uint8).tolist()}
    buffer = io.BytesIO()
    np.savez(buffer, keypoints=np.float32(rows), descriptors=descriptors.astype(np.uint8))
    return buffer.getvalue()


def opencv_sift(fields):
    """OpenCV 4 SIFT."""
    return _described(cv2.SIFT_create(), fields)


def opencv_orb(fields):
    """OpenCV 4 ORB."""
    return _described(cv2.ORB_create(int(fields["limit"])), fields)


def _sift(file):
    found, descriptors = cv2.SIFT_create().detectAndCompute(decode(file), None)
    return cv2.KeyPoint_convert(found), descriptors


def _verified(source, target, **more):
    homography, agree = cv2.findHomography(source, target, cv2.USAC_MAGSAC, 3) if len(source) >= 15 else (None, None)
    return [] if homography is None or agree.sum() < 15 else [{"homography": homography.tolist(), **more}]


def _nearest(index, descriptors):
    """The rows of the index, and of `descriptors`, that pass Lowe's ratio test."""
    rows, squares = index.knnSearch(descriptors, 2, params={"checks": 32})
    passed = np.flatnonzero(squares[:, 0] < 0.8**2 * squares[:, 1])
    return rows[passed, 0], passed


def _kd_trees(descriptors):
    return cv2.flann_Index(descriptors, {"algorithm": 1, "trees": 4})


def opencv_match(fields):
    """OpenCV 4 SIFT, FLANN and MAGSAC."""
    (source, stored), (target, seen) = _sift(fields["template"]), _sift(fields["image"])
    rows, passed = _nearest(_kd_trees(stored), seen)
    return {"matches": _verified(source[rows], target[passed])}


def opencv_enrol(fields):
    places, descriptors = zip(*map(_sift, fields["image"]), strict=True)
    labels = np.repeat(fields["label"], list(map(len, places)))
    _catalogue.update(labels=labels, places=np.vstack(places), index=_kd_trees(np.vstack(descriptors)))
    return {}


def opencv_gallery(fields):
    """OpenCV 4 SIFT, FLANN and MAGSAC."""
    target, seen = _sift(fields["image"])
    rows, passed = _nearest(_catalogue["index"], seen)
    labels, counts = np.unique(_catalogue["labels"][rows], return_counts=True)
    matches = []
    for label in labels[np.argsort(-counts)[:3]].tolist():
        own = _catalogue["labels"][rows] == label
        matches += _verified(_catalogue["places"][rows[own]], target[passed[own]], label=label)
    return {"matches": matches}


def _sampled(files, describe, most):
    """As many rows as Keensight learns from, from photos of at most 640 pixels, on every core."""

    def sample(file):
        grey = decode(file)
        grey = cv2.resize(grey, None, None, *[min(1, 640 / max(grey.shape))] * 2, cv2.INTER_AREA)
        found = cv2.SIFT_create().detect(grey)
        return describe(grey, found[:: 1 + len(found) * len(files) // most]) if found else None

    with ThreadPoolExecutor(CORES) as pool:
        return np.vstack([rows for rows in pool.map(sample, files) if rows is not None])


def sklearn_vocabulary(fields):
    """OpenCV 4 SIFT, scikit-learn PCA and mini-batch k-means."""
    samples = _sampled(fields["image"], lambda grey, found: cv2.SIFT_create().compute(grey, found)[1], 200_000)
    for half in np.hsplit(PCA(64).fit_transform(np.sqrt(samples)), 2):
        MiniBatchKMeans(256, random_state=0).fit(half)
    return {}


def sklearn_basis(fields):
    """OpenCV 4 SIFT and scikit-learn PCA."""

    def gradients(grey, point):
        warp = cv2.getRotationMatrix2D(point.pt, point.angle, 1 / (0.3 * point.size))
        warp[:, 2] += np.subtract(10, point.pt)
        patch = cv2.warpAffine(grey, warp, (21, 21)).astype(np.float32)
        return np.append(patch[1:-1, 2:] - patch[1:-1, :-2], patch[2:, 1:-1] - patch[:-2, 1:-1])

    PCA(64).fit(_sampled(fields["image"], lambda grey, found: [gradients(grey, point) for point in found], 40_000))
    return {}


def race_trainers(bench, folder):
    for kind, peer in (("vocabulary", sklearn_vocabulary), ("pca-sift", sklearn_basis)):
        for count in (100, 1000):
            if bench.wants(title := f"Training `{kind}` on {count:,} photos"):
                files = {path.name: path.read_bytes() for path in sorted(folder.iterdir())[:count]}
                ours_s, _ = timed(bench.ours.train, kind, dataset=zipped(files))
                bench.row(title, ours_s, peer, timed(bench.ask_peer, peer, image=list(files.values()))[0])


def _arrays(answer):
    return np.load(io.BytesIO(answer))


def counts(*sides):
    ours, theirs = (len(_arrays(answers[0])["keypoints"]) for answers in sides)
    return f"{ours:,} keypoints; peer {theirs:,}"


def race_repeatability(bench, method):
    """Photos, each followed by a copy that is turned, shrunk and noisy."""
    warp, rng = cv2.getRotationMatrix2D((320, 240), 30, 0.7), np.random.default_rng(0)
    photos = [scene(640, 480, seed) for seed in range(4)]
    copies = [rng.normal(cv2.warpAffine(photo, warp, (640, 480)), 3).clip(0, 255).astype(np.uint8) for photo in photos]

    def summary(answers):
        places = [_arrays(answer)["keypoints"][:, :2] for answer in answers]
        gaps = [
            np.linalg.norm((before @ warp[:, :2].T + warp[:, 2])[:, None] - after, axis=2).min(axis=0)
            for before, after in zip(places[:4], places[4:], strict=True)
        ]
        return f"{sum(map(len, places)) // 8} keypoints, {np.mean(np.concatenate(gaps) < 2):.0%} repeated"

    requests = [{"image": jpeg(image), "output": "npz"} for image in photos + copies]
    note = lambda ours, theirs: f"{summary(ours)}; peer {summary(theirs)}"  # noqa: E731
    bench.race(f"{method}, 640×480 photos", f"describe/{method}", requests, opencv_sift, note)


def race_matches(bench, title, cases, **options):
    """Each case is a template's file, an image's, and the true homography or None."""

    def is_right(answer, template, image, truth):
        if truth is None or not answer["matches"]:
            return truth is None and not answer["matches"]
        grid = np.random.default_rng(0).uniform(0, decode(template).shape[::-1], (1, 200, 2))
        true, found = (
            cv2.perspectiveTransform(grid, np.array(h))[0] for h in (truth, answer["matches"][0]["homography"])
        )
        in_view = ((true >= 0) & (true < decode(image).shape[::-1])).all(axis=1)
        return np.linalg.norm(true - found, axis=1)[in_view].mean() < 4

    def note(*sides):
        ours, theirs = (sum(is_right(a, *case) for a, case in zip(answers, cases, strict=False)) for answers in sides)
        return f"{ours} of {len(cases)} right; peer {theirs}"

    requests = [{"template": template, "image": image} | options for template, image, _ in cases]
    bench.race(title, "match/keypoints", requests, opencv_match, note)


def slanted(size, side):
    image, (x, y) = scene(*size), (np.array(size) - side) // 2
    warp = np.vstack([cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), 25, 0.9), (0.1 / size[0], 0, 1)])
    truth = warp @ [(1, 0, x), (0, 1, y), (0, 0, 1)]
    return jpeg(image[y : y + side, x : x + side]), jpeg(cv2.warpPerspective(image, warp, size)), truth


def race_gallery(bench, covers):
    pictures = sorted(covers.glob("train/*/*"))
    model = bench.ours.train("gallery", dataset=zipped(covers / "train"))
    bench.ask_peer(opencv_enrol, image=[p.read_bytes() for p in pictures], label=[p.parent.name for p in pictures])
    for title, paths in (
        ("phone photos", sorted(covers.glob("test/*/*"))[::4]),
        ("strangers", sorted(covers.glob("strangers/*"))[::3]),
    ):
        truths = [[path.parent.name] * (title != "strangers") for path in paths]

        def note(*sides, truths=truths):
            labels = ([[match["label"] for match in answer["matches"][:1]] for answer in answers] for answers in sides)
            ours, theirs = (sum(map(list.__eq__, side, truths)) for side in labels)
            return f"{ours} of {len(truths)} right; peer {theirs}"

        requests = [{"image": path.read_bytes(), "model": model} for path in paths]
        bench.race(f"gallery of covers, {title}", "match/gallery", requests, opencv_gallery, note)


def run(bench):
    for method in ("sift", "surf", "pca-sift"):
        race_repeatability(bench, method)
    for name in ("200×150", "1920×1080"):
        request = {"image": jpeg(scene(*SIZES[name])), "output": "npz"}
        bench.race(f"sift, {name}", "describe/sift", [request], opencv_sift, counts)
    photo = {"image": jpeg(scene(640, 480))}
    bench.race("sift, 640×480, JSON", "describe/sift", [photo], opencv_sift)
    bench.race("sift, 640×480, overlay", "describe/sift", [photo | {"output": "overlay"}])
    bench.race("sift, 12 MP", "describe/sift", [{"image": jpeg(scene(*SIZES["12 MP"])), "output": "npz"}])
    bench.race("orb, 640×480", "describe/orb", [photo | {"output": "npz", "limit": 1000}], opencv_orb, counts)

    for name, side in (("200×150", 120), ("640×480", 300), ("1920×1080", 500)):
        race_matches(bench, f"keypoints, {name}", [slanted(SIZES[name], side)])
    race_matches(bench, "keypoints, 640×480, absent", [(jpeg(scene(400, 300, 1)), photo["image"], None)])
    if not bench.data:
        return
    pairs = [
        ((path.parent / "1.jpg").read_bytes(), path.with_suffix(".jpg").read_bytes(), np.loadtxt(path))
        for path in sorted(bench.data.glob("viewpoints/*/[26].txt"))
    ]
    race_matches(bench, "keypoints, Oxford pairs 2 and 6", pairs)
    if bench.wants("gallery of covers"):
        race_gallery(bench, bench.data / "covers")
    race_trainers(bench, bench.data / "backgrounds")
