"""Cascades made up for tests, and a plain reading of how OpenCV runs one."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.vision.detect.viola_jones.stages import HaarTests, LbpTests, Stages

DARK_SQUARE_XML = b"""<?xml version="1.0"?>
<opencv_storage>
<cascade type_id="opencv-cascade-classifier"><stageType>BOOST</stageType>
  <featureType>HAAR</featureType><height>20</height><width>20</width>
  <stages><_><stageThreshold>0.5</stageThreshold><weakClassifiers>
    <_><internalNodes>0 -1 0 -1.4</internalNodes><leafValues>1. -1.</leafValues></_>
  </weakClassifiers></_></stages>
  <features><_><rects><_>0 0 20 20 -1.</_><_>5 5 10 10 4.</_></rects><tilted>0</tilted></_></features>
</cascade>
</opencv_storage>
"""
"""Finds a dark square half as wide as its window."""


def dark_squares(*boxes, size=(200, 300)):
    image = np.full(size, 220, np.uint8)
    for x, y, side in boxes:
        image[y + side // 4 : y + side * 3 // 4, x + side // 4 : x + side * 3 // 4] = 30
    return image


def texture(height, width):
    """Blurred noise with a flat patch, whose windows Haar cascades pass over."""
    noise = cv2.GaussianBlur(np.random.default_rng(5).normal(0, 1, (height, width)), (0, 0), 1.2)
    noise[: height // 3, width // 4 : width // 2] *= 0.1
    return (128 + 200 * noise).clip(0, 255).astype(np.uint8)


def random_stages(kind, nodes_per_tree, width=18, height=14, trees_per_stage=(3, 5, 9, 20, 30, 40)):
    rng = np.random.default_rng(3)
    trees = sum(trees_per_stage)
    nodes = trees * nodes_per_tree
    if kind == "lbp":
        sizes = rng.integers(1, (width // 3 + 1, height // 3 + 1), (nodes, 2))
        cells = np.hstack([rng.integers(0, (width + 1, height + 1) - 3 * sizes), sizes])
        tests = LbpTests(cells=cells.astype(np.int32), subsets=rng.integers(-(2**31), 2**31, (nodes, 8), np.int32))
    else:
        tilted = rng.random(nodes) < (0.5 if kind == "tilted" else 0)
        w, h = rng.integers(1, height // 2, (2, nodes, 1)).repeat(3, axis=2)
        lean, drop = h * tilted[:, None], w * tilted[:, None]
        x, y = rng.integers(lean, width - w + 1), rng.integers(0, height - h - drop + 1)
        tests = HaarTests(
            rectangles=np.dstack([x, y, w, h]).astype(np.int32),
            weights=np.float32([[-1, 1, 0], [-2, 1, 1]])[rng.integers(0, 2, nodes)],
            tilted=tilted,
            thresholds=rng.normal(0, 0.01, nodes).astype(np.float32),
        )
    shape = {1: [[0, 0]], 2: [[0, 1], [0, 0]], 4: [[1, 2], [0, 0], [3, 0], [0, 0]]}[nodes_per_tree]
    children = np.tile(np.int32(shape), (trees, 1))
    votes = (rng.uniform(-1, 1, (nodes, 1)) * (1, -1) * (children == 0)).astype(np.float32)
    return Stages(
        width=width,
        height=height,
        thresholds=np.full(len(trees_per_stage), -0.6, np.float32),
        trees_per_stage=np.int32(trees_per_stage),
        nodes_per_tree=np.full(trees, nodes_per_tree, np.int32),
        children=children,
        votes=votes,
        tests=tests,
    )


def covered(rectangle, tilted, shape):
    x, y, width, height = rectangle
    down, across = np.indices(shape) - np.reshape([y, x], (2, 1, 1))
    if tilted:
        across, down = (down + across + 1) // 2, (down - across - 1) // 2
    return (across >= 0) & (across < width) & (down >= 0) & (down < height)


def goes_left(tests, node, windows):
    def total(rectangle, tilted=False):
        return windows[:, covered(rectangle, tilted, windows.shape[1:])].sum(axis=1)

    if isinstance(tests, HaarTests):
        parts = zip(tests.rectangles[node], tests.weights[node], strict=True)
        response = sum(weight * total(rectangle, tests.tilted[node]) for rectangle, weight in parts)
        return response < tests.thresholds[node]
    x, y, width, height = tests.cells[node]
    ring = [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1), (1, 1)]
    *outer, centre = (total((x + across * width, y + down * height, width, height)) for across, down in ring)
    pattern = sum((cell >= centre) << (7 - bit) for bit, cell in enumerate(outer))
    return tests.subsets[node][pattern // 32] >> (pattern % 32) & 1 == 1


def stages_passed(stages, windows):
    """For each window, or -1 if it is too flat to test."""
    windows = windows.astype(float)
    passed = np.zeros(len(windows), int)
    if isinstance(stages.tests, HaarTests):
        inner = windows[:, 1:-1, 1:-1]
        deviation = inner.std(axis=(1, 2))
        passed[deviation <= 10] = -1
        windows /= (deviation.clip(1) * inner[0].size)[:, None, None]
    sizes, root = iter(stages.nodes_per_tree), 0
    for stage, (trees, threshold) in enumerate(zip(stages.trees_per_stage, stages.thresholds, strict=True)):
        alive = np.flatnonzero(passed == stage)
        left, total = windows[alive], np.zeros(len(alive))
        for _ in range(trees):
            size, at = next(sizes), np.zeros(len(alive), int)
            for node in range(size):
                here = at == node
                side = np.where(goes_left(stages.tests, root + node, left), 0, 1)[here]
                child = stages.children[root + node, side]
                total[here] += np.where(child == 0, stages.votes[root + node, side], 0)
                at[here] = child
            root += size
        passed[alive[total >= threshold - 1e-5]] += 1
    return passed


def passing_places(stages, grey, step):
    windows = sliding_window_view(grey, (stages.height, stages.width))[::step, ::step]
    passed = stages_passed(stages, windows.reshape(-1, stages.height, stages.width)).reshape(windows.shape[:2])
    places = set()
    for row, outcomes in enumerate(passed):
        column = 0
        while column < len(outcomes):
            if outcomes[column] == len(stages.thresholds):
                places.add((column * step, row * step))
            column += 2 if outcomes[column] == 0 else 1
    return places
