"""Segmenters, as label images and as measured regions, beside OpenCV 4 contrib and scikit-image."""

import json

import cv2
import numpy as np
from skimage import measure, morphology, segmentation

from benchmarks.inputs import SIZES, decode, jpeg, png, scene
from benchmarks.suites.primitives import hard_scenes

OTSU = {"method": "otsu", "foreground": "bright"}


def _label_png(labels):
    return png(labels.astype(np.uint16))


def _pixels(file):
    return cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)


def _otsu(image):
    return cv2.threshold(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 0, 1, cv2.THRESH_OTSU)[1]


def felzenszwalb(fields):
    """OpenCV graph segmentation."""
    segmenter = cv2.ximgproc.segmentation.createGraphSegmentation(0.8, 500, 1000)
    return _label_png(segmenter.processImage(decode(fields["image"], True)))


def kmeans(fields):
    """OpenCV kmeans."""
    image = decode(fields["image"], True)
    labels = cv2.kmeans(np.float32(image.reshape(-1, 3)), 8, None, (3, 20, 1.0), 1, cv2.KMEANS_PP_CENTERS)[1]
    return _label_png(labels.reshape(image.shape[:2]))


def slic(fields):
    """OpenCV SLIC, 5 iterations."""
    image = cv2.cvtColor(decode(fields["image"], True), cv2.COLOR_RGB2Lab)
    superpixels = cv2.ximgproc.createSuperpixelSLIC(image, cv2.ximgproc.SLIC, round((image.size / 1200) ** 0.5), 30)
    superpixels.iterate(5)
    superpixels.enforceLabelConnectivity()
    return _label_png(superpixels.getLabels())


def canny_faces(fields):
    """OpenCV Canny, closing, components and watershed."""
    image = decode(fields["image"], True)
    edges = cv2.Canny(cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (0, 0), 1.4), 30, 60)
    closed = cv2.morphologyEx(edges, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    _, faces, stats, _ = cv2.connectedComponentsWithStats(~closed, connectivity=4)
    kept = np.int32(np.arange(len(stats)) * (stats[:, 4] >= faces.size / 2000))
    return _label_png(cv2.watershed(image, kept.take(faces)).clip(0))  # as in ours, edges and scraps join a neighbour


def watershed(fields):
    """OpenCV distance transform and watershed."""
    image = decode(fields["image"], True)
    mask = cv2.threshold(cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (0, 0), 1), 0, 1, cv2.THRESH_OTSU)[1]
    distances = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    cores = np.uint8(distances > 0.7 * distances.max())
    markers = cv2.connectedComponents(cores)[1] + 1
    markers[mask > cores] = 0
    return _label_png(cv2.watershed(image, markers).clip(1) - 1)


def basins(fields):
    """scikit-image h_maxima and watershed."""
    mask = _otsu(decode(fields["image"], True))
    distances = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    markers = measure.label(morphology.h_maxima(distances, 1.2))
    return _label_png(segmentation.watershed(-distances, markers, mask=mask))


def components(fields):
    """OpenCV Otsu, components and contours."""
    image = decode(fields["image"], True)
    _, labels, stats, centroids = cv2.connectedComponentsWithStats(_otsu(image))
    regions = []
    for label in 1 + np.argsort(-stats[1:, 4])[:100]:
        x, y, width, height, area = stats[label].tolist()
        own = np.uint8(labels[y : y + height, x : x + width] == label)
        contour = cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(x, y))[0][0]
        outline = [{"x": across, "y": down} for across, down in cv2.approxPolyDP(contour, 1, True)[:, 0].tolist()]
        colour = cv2.mean(image[y : y + height, x : x + width], own)[:3]
        box = {"x": x, "y": y, "width": width, "height": height}
        centroid = dict(zip("xy", centroids[label].tolist(), strict=True))
        regions.append(
            {
                "id": len(regions) + 1,
                "area": area,
                "box": box,
                "centroid": centroid,
                "colour": colour,
                "outline": outline,
            }
        )
    return {"regions": regions}


def regionprops(fields):
    """scikit-image label and regionprops, without outlines."""
    image = decode(fields["image"], True)
    table = measure.regionprops_table(
        measure.label(_otsu(image)), image, ("area", "bbox", "centroid", "intensity_mean")
    )
    return {name: column.tolist() for name, column in table.items()}


def grabcut(fields):
    """OpenCV grabCut, 5 iterations."""
    box = [int(value) for value in fields["box"].split(",")]
    return png(
        (cv2.grabCut(decode(fields["image"], True), None, box, None, None, 5, cv2.GC_INIT_WITH_RECT)[0] & 1) * 255
    )


def _discs(width, height, smallest=1):
    """Pairs that overlap."""
    image, radius = np.full((height, width, 3), 40, np.uint8), width // 40
    for y in range(2 * radius, height - radius, 3 * radius):
        for x in range(2 * radius, width - 3 * radius, 5 * radius):
            own = round(radius * (smallest + (1 - smallest) * x / width))
            for shift in (0, 8 * own // 5):
                cv2.circle(image, (x + shift, y), own, (220, 200, 150), cv2.FILLED)
    return image


def _covering(labels, truth):
    """Arbeláez et al. (2011)."""
    columns = int(labels.max()) + 1
    table = np.bincount((truth.astype(int) * columns + labels).ravel(), minlength=(int(truth.max()) + 1) * columns)
    table = table.reshape(-1, columns)
    areas = table.sum(axis=1)
    return areas @ (table / np.maximum(areas[:, None] + table.sum(axis=0) - table, 1)).max(axis=1) / truth.size


def _colour_error(image, labels):
    """The root mean square distance of each pixel from its region's mean."""
    labels, planes = labels.ravel(), image.reshape(-1, 3).T
    sizes = np.bincount(labels).clip(1)
    return sum(np.square(plane - (np.bincount(labels, plane) / sizes)[labels]).mean() for plane in planes) ** 0.5


def _compared(name, quality, truths, digits=3):
    """A note on both sides' mean `quality(truth, picture)`."""

    def note(*sides):
        means = [np.mean([quality(t, _pixels(file)) for t, file in zip(truths, side, strict=False)]) for side in sides]
        return f"{name} " + " against ".join(f"{mean:.{digits}f}" for mean in means)

    return note


def _counted(name):
    return _compared(name, lambda _, picture: picture.max(), [None], 0)


def _noted(note, remark):
    return lambda *sides: f"{note(*sides)}; {remark}"


def _both(first, second):
    return lambda *sides: f"{first(*sides)}; {second(*sides)}"


def _on_generated_images(bench, size, width, height):
    image, discs = scene(width, height), jpeg(_discs(width, height))
    file = jpeg(image)
    labels = [{"image": file, "output": "labels"}]
    error = _compared("colour error", _colour_error, [image], 1)
    is_small = width <= 640  # some peers take many seconds on more

    bench.race(f"segment/threshold, {size}", "segment/threshold", [OTSU | {"image": file}], components)
    note = _noted(error, "the peer closes gaps of 4 px, not 12, and links no chains")
    bench.race(f"segment/edge-link, {size}", "segment/edge-link", labels, canny_faces, note if is_small else None)
    note = _noted(_counted("discs"), "the peer needs objects of one size")
    request = labels[0] | OTSU | {"image": discs}
    bench.race(f"segment/watershed, {size}", "segment/watershed", [request], watershed, note)
    for route, peer, note in [
        ("regions", felzenszwalb, None),
        ("graph", felzenszwalb, None),
        ("region-merge", felzenszwalb, error),
        ("split-merge", None, error),
        ("kmeans", kmeans, error),
        ("slic", slic, error),
    ]:
        if width == 640 or route == "regions" or (is_small and route in ("kmeans", "slic")):
            sides = (peer, note) if is_small else ()
            bench.race(f"segment/{route}, {size}", f"segment/{route}", labels, *sides)
    box = {"image": file, "box": f"{width // 20},{height // 30},{width * 2 // 3},{height * 19 // 20}", "output": "mask"}
    bench.race(f"segment/grabcut, {size}", "segment/grabcut", [box], grabcut if width < 640 else None)


def _on_public_data(bench):
    paths = sorted((bench.data / "regions").glob("*.jpg"))
    truths = [[_pixels(truth.read_bytes()) for truth in path.parent.glob(f"{path.stem}-*.png")] for path in paths]
    requests = [{"image": path.read_bytes(), "output": "labels"} for path in paths]
    note = _compared("covering", lambda drawn, labels: np.mean([_covering(labels, one) for one in drawn]), truths)
    bench.race("segment/regions, BSDS500", "segment/regions", requests, felzenszwalb, note)
    bench.race("segment/graph, BSDS500", "segment/graph", requests, note=note)
    error = _compared("colour error", _colour_error, [decode(each["image"], True) for each in requests], 1)
    bench.race("segment/edge-link, BSDS500", "segment/edge-link", requests, canny_faces, _both(note, error))

    folder = bench.data / "cutouts"
    coco = json.loads((folder / "annotations.json").read_text())
    paths = {image["id"]: folder / image["file_name"] for image in coco["images"]}
    boxes = {
        paths[mark["image_id"]]: ",".join(str(int(value)) for value in mark["bbox"]) for mark in coco["annotations"]
    }
    requests = [{"image": path.read_bytes(), "box": box, "output": "mask"} for path, box in boxes.items()]
    truths = [decode(path.with_suffix(".png").read_bytes()) > 127 for path in boxes]
    note = _compared("IoU", lambda truth, mask: (truth & (mask > 0)).sum() / (truth | (mask > 0)).sum(), truths)
    bench.race("segment/grabcut, GrabCut set", "segment/grabcut", requests, note=note)
    bench.race("segment/grabcut, two of that set", "segment/grabcut", requests[4:6], grabcut)


def run(bench):
    for size in ("200×150", "640×480", "12 MP"):
        _on_generated_images(bench, size, *SIZES[size])
    for name, image in hard_scenes().items():
        request = {"image": jpeg(image)}
        bench.race(f"segment/threshold, {name}", "segment/threshold", [OTSU | request], components)
        bench.race(f"segment/edge-link, {name}", "segment/edge-link", [request | {"output": "labels"}], canny_faces)
    request = OTSU | {"image": jpeg(scene(640, 480))}
    bench.race("segment/threshold, every region", "segment/threshold", [request | {"limit": 10_000}], regionprops)
    request = OTSU | {"image": jpeg(_discs(640, 480, smallest=0.5)), "output": "labels"}
    for peer in (watershed, basins):
        bench.race("segment/watershed, discs of many sizes", "segment/watershed", [request], peer, _counted("discs"))
    if bench.data:
        _on_public_data(bench)
