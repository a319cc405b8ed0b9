"""Small datasets with a known truth, for tests of the service rather than of any one method."""

import json

import cv2
import numpy as np

from tests.support import zipped


def clutter(seed, width=200, height=150):
    rng = np.random.default_rng(seed)
    image = cv2.resize(rng.integers(90, 200, (5, 6, 3), np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(width * height // 1500):
        x, y, colour = rng.integers(width), rng.integers(height), rng.integers(0, 255, 3).tolist()
        cv2.rectangle(image, (x, y, rng.integers(4, 30), rng.integers(4, 30)), colour, cv2.FILLED)
    return image


def target(seed):
    """A photo of a bull's-eye on clutter, and its box."""
    rng = np.random.default_rng(seed)
    image, radius = clutter(seed), int(rng.integers(22, 34))
    x, y = int(rng.integers(40, 160)), int(rng.integers(40, 110))
    for ring, colour in enumerate([(200, 20, 20), (255, 255, 255), (200, 20, 20)]):
        cv2.circle(image, (x, y), radius * (3 - ring) // 3, colour, cv2.FILLED, cv2.LINE_AA)
    return image, [x - radius, y - radius, 2 * radius + 1, 2 * radius + 1]


def target_files(count=12, first_seed=0):
    photos = {f"{seed}.png": target(seed) for seed in range(first_seed, first_seed + count)}
    coco = {
        "images": [{"id": name, "file_name": name} for name in photos],
        "categories": [{"id": 1, "name": "target"}],
        "annotations": [{"image_id": name, "category_id": 1, "bbox": box} for name, (_, box) in photos.items()],
    }
    return {name: image for name, (image, _) in photos.items()} | {"annotations.json": json.dumps(coco)}


def targets_zip(count=12, first_seed=0):
    return zipped(target_files(count, first_seed))


def cover(seed):
    """A picture with plenty of keypoints."""
    return clutter(seed, 320, 240)


def silhouette(label, seed):
    """A dark `triangle`, `square` or `star` on white, a little turned."""
    rng = np.random.default_rng(seed)
    reach = {"triangle": [1] * 3, "square": [1] * 4, "star": [1, 0.45] * 5}[label]
    angles = np.linspace(0, 2 * np.pi, len(reach), endpoint=False) + rng.uniform(-0.1, 0.1)
    corners = 48 + rng.uniform(32, 38) * np.column_stack([np.sin(angles), -np.cos(angles)]) * np.c_[reach]
    return cv2.fillPoly(np.full((96, 96), 255, np.uint8), [corners.round().astype(np.int32)], 20, cv2.LINE_AA)


def silhouettes_zip(count=5, first_seed=0):
    seeds = range(first_seed, first_seed + count)
    return zipped(
        {f"{label}/{seed}.png": silhouette(label, seed) for label in ("triangle", "square", "star") for seed in seeds}
    )
