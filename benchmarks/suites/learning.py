"""The trainers of classifiers, faces and shapes at usual and tenfold size, and naming shapes."""

import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from skimage import data

from benchmarks.harness import CORES, timed
from benchmarks.inputs import SIZES, decode, jpeg, own, png, scene, single_threaded, zipped
from benchmarks.suites.classifiers import dense_sift, labelled, lbph, learned, pyramids, train_lbph, train_pyramid

_KINDS_OF_SHAPE = 10


def clusters(fields):
    """OpenCV 4 dense SIFT, spatial pyramid, scikit-learn `KMeans`."""
    from sklearn.cluster import KMeans

    return {"clusters": KMeans(4, random_state=0).fit_predict(pyramids(labelled(fields["dataset"])[0])).tolist()}


def codebook(fields):
    """OpenCV 4 dense SIFT, scikit-learn `MiniBatchKMeans` and `GaussianMixture`."""
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    single_threaded()
    with ThreadPoolExecutor(CORES) as pool:
        descriptors = np.vstack(list(pool.map(dense_sift, labelled(fields["dataset"])[0])))
    sample = np.random.default_rng(0).permutation(descriptors)[:30_000]
    MiniBatchKMeans(200, random_state=0).fit(sample)
    mixture = GaussianMixture(128, covariance_type="diag", max_iter=10, init_params="k-means++", random_state=0)
    mixture.fit(PCA(46).fit_transform(sample))
    return {}


def eigenspace(fields):
    """scikit-learn `PCA`."""
    from sklearn.decomposition import PCA

    single_threaded()
    images, _ = labelled(fields["dataset"])
    PCA(20).fit(np.float32([cv2.resize(image, (48, 48), interpolation=cv2.INTER_AREA).ravel() for image in images]))
    return {}


def add_to_lbph(fields):
    """OpenCV 4 LBPH `update` and `predict`."""
    learned["lbph"].update([decode(fields["image"])], np.array([0]))
    return lbph(fields)


def _outlines(grey):
    mask = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)[1]
    return [each for each in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0] if len(each) > 20]


def _hu(outline):
    return np.log(np.abs(cv2.HuMoments(cv2.moments(outline)).ravel()[:4]) + 1e-12)


def _sampled(outline):
    return outline[np.arange(64) * len(outline) // 64]


def train_hu(fields):
    """OpenCV 4 `findContours` and Hu's moments."""
    images, learned["shape names"] = labelled(fields["dataset"])
    learned["outlines"] = [max(_outlines(image), key=len) for image in images]
    learned["hu"] = np.array([_hu(outline) for outline in learned["outlines"]])
    return {}


def _named(fields, distances_to):
    outlines = _outlines(decode(fields["image"]))
    names = [learned["shape names"][np.argmin(distances_to(outline))] for outline in outlines]
    boxes = [dict(zip(("x", "y", "width", "height"), cv2.boundingRect(each), strict=True)) for each in outlines]
    return {"shapes": [{"scores": [{"label": name}], "box": box} for name, box in zip(names, boxes, strict=True)]}


def nearest_hu(fields):
    """OpenCV 4 `findContours` and the nearest Hu's moments."""
    return _named(fields, lambda outline: np.square(learned["hu"] - _hu(outline)).sum(axis=1))


def shape_contexts(fields):
    """OpenCV 4 `ShapeContextDistanceExtractor`."""
    extractor = own("contexts", cv2.createShapeContextDistanceExtractor)
    extractor.setRotationInvariant(True)
    examples = [_sampled(each) for each in learned["outlines"]]
    return _named(fields, lambda outline: [extractor.computeDistance(_sampled(outline), each) for each in examples])


def crops(count):
    """Of four photos, which are their classes."""
    corners = np.random.default_rng(0).integers(0, 220, (count, 2))
    return {f"{n % 4}/{n}.jpg": jpeg(scene(640, 480, n % 4)[y:, x:][:256, :256]) for n, (x, y) in enumerate(corners)}


def faces(count):
    """Five shifted copies of each of scikit-image's small faces, turned once those run out."""

    def face(person, copy):
        warp = cv2.getRotationMatrix2D((12, 12), 7 * (person // 100) + copy, 1) * 4
        return cv2.warpAffine(small[person % 100], warp, (100, 100), borderMode=cv2.BORDER_REFLECT)

    small = (data.lfw_subset() * 255).astype(np.uint8)
    return {f"{n // 5}/{n}.jpg": jpeg(face(*divmod(n, 5))) for n in range(count)}


def boxed_faces(count):
    files = faces(count)
    coco = {
        "images": [{"id": n, "file_name": name, "width": 100, "height": 100} for n, name in enumerate(files)],
        "annotations": [{"id": n, "image_id": n, "category_id": 1, "bbox": [15, 15, 70, 70]} for n in range(count)],
        "categories": [{"id": 1, "name": "face"}],
    }
    return files | {"annotations.json": json.dumps(coco)}


def silhouette(kind, seed):
    """120×120. Each kind is a polygon of its own, which is turned, sized and a little bent."""
    rng, corners = np.random.default_rng([kind, seed, 1]), 7 + kind
    radii = np.random.default_rng(kind).uniform(20, 52, corners) * rng.uniform(0.8, 1) + rng.normal(0, 1.2, corners)
    points = 60 + 60j + radii * np.exp(2j * np.pi * (np.arange(corners) / corners + rng.random()))
    return cv2.fillPoly(np.zeros((120, 120), np.uint8), [np.int32([points.real, points.imag]).T], 255)


def silhouettes(count):
    return {f"{n % _KINDS_OF_SHAPE}/{n}.png": png(silhouette(n % _KINDS_OF_SHAPE, n)) for n in range(count)}


def trainers(bench):
    for kind, files, options, peer in (
        ("classifier", crops, {}, train_pyramid),
        ("clusters", crops, {"clusters": 4}, clusters),
        ("codebook", crops, {}, codebook),
        ("eigenspace", faces, {}, eigenspace),
        ("eigenfaces", faces, {"detect": False}, train_lbph),
        ("face-basis", boxed_faces, {}, None),
        ("shapes", silhouettes, {}, train_hu),
    ):
        for count in (100, 1000):
            if bench.wants(title := f"train/{kind}, {count:,} images"):
                dataset = zipped(files(count))
                if count == 100:  # each side first loads its libraries and starts its workers
                    bench.ours.train("eigenspace", dataset=zipped(faces(5)))
                    bench.ask_peer(clusters, dataset=zipped(crops(4)))
                ours_s, _ = timed(bench.ours.train, kind, dataset=dataset, **options)
                bench.row(title, ours_s, peer, peer and timed(bench.ask_peer, peer, dataset=dataset)[0])


def enrolment(bench):
    def add_and_ask(model, image):
        bench.ours.call(f"models/{model}/examples", image=image, label="0")
        bench.ours.call("classify/image", image=image, model=model)

    for count in (100, 1000):
        if bench.wants(title := f"eigenfaces, {count:,} faces"):
            files = faces(count)
            image, model = files["0/0.jpg"], bench.ours.train("eigenfaces", dataset=zipped(files), detect=False)
            bench.ask_peer(train_lbph, dataset=zipped(files))
            bench.ours.call("classify/image", image=image, model=model)  # the first request loads the model
            bench.race(f"{title}: naming one", "classify/image", [{"image": image, "model": model}], lbph)
            seconds = timed(add_and_ask, model, image)[0], timed(bench.ask_peer, add_to_lbph, image=image)[0]
            bench.row(f"{title}: adding one, and the next request", seconds[0], add_to_lbph, seconds[1])


def named_shapes(bench):
    def tray(width, height):
        places = np.arange(height // 120 * (width // 120)).reshape(height // 120, -1)
        tiles = np.block([[silhouette(n % _KINDS_OF_SHAPE, 5000 + n) for n in row] for row in places])
        return places % _KINDS_OF_SHAPE, png(np.pad(tiles, ((0, height % 120), (0, width % 120))))

    for compare, size, examples, peer in (
        ("outline", "200×150", 10, shape_contexts),
        ("outline", "200×150", 30, nearest_hu),
        ("outline", "1920×1080", 30, nearest_hu),
        ("outline", "1920×1080", 300, nearest_hu),
        ("features", "1920×1080", 30, nearest_hu),
    ):
        if bench.wants(title := f"classify/shapes, {compare}, {size}, {examples} examples"):
            dataset, (kinds, image) = zipped(silhouettes(examples)), tray(*SIZES[size])
            model = bench.ours.train("shapes", dataset=dataset, compare=compare)
            bench.ask_peer(train_hu, dataset=dataset)

            def note(*sides, kinds=kinds):
                def is_right(shape):
                    return shape["scores"][0]["label"] == str(kinds[tuple(int(shape["box"][v]) // 120 for v in "yx")])

                right = (sum(map(is_right, answers[0]["shapes"])) for answers in sides)
                return f"{next(right)} of {kinds.size} right; peer {next(right)}"

            bench.ours.call("classify/shapes", image=image, model=model)
            bench.race(title, "classify/shapes", [{"image": image, "model": model, "limit": 1000}], peer, note)


def run(bench):
    for rows in (trainers, enrolment, named_shapes):
        rows(bench)
