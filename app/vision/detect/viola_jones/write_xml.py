"""Writing a cascade in the format of `opencv_traincascade`, which `cv2.CascadeClassifier` loads."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from app.vision.detect.viola_jones.stages import HaarTests, LbpTests, Stages


def cascade_xml(stages: Stages) -> bytes:
    """Each node gets a feature of its own, with the node's number."""
    root = Element("opencv_storage")
    cascade = SubElement(root, "cascade", type_id="opencv-cascade-classifier")
    is_haar = isinstance(stages.tests, HaarTests)
    _add(cascade, "stageType", "BOOST")
    _add(cascade, "featureType", "HAAR" if is_haar else "LBP")
    _add(cascade, "height", stages.height)
    _add(cascade, "width", stages.width)
    _add(SubElement(cascade, "stageParams"), "maxWeakCount", stages.trees_per_stage.max())
    _add(SubElement(cascade, "featureParams"), "maxCatCount", 0 if is_haar else 256)
    _add(cascade, "stageNum", len(stages.thresholds))

    listed = SubElement(cascade, "stages")
    trees = iter(np.split(np.arange(len(stages.children)), stages.nodes_per_tree.cumsum()[:-1]))
    for threshold, count in zip(stages.thresholds, stages.trees_per_stage, strict=True):
        stage = SubElement(listed, "_")
        _add(stage, "maxWeakCount", count)
        _add(stage, "stageThreshold", threshold)
        classifiers = SubElement(stage, "weakClassifiers")
        for _ in range(count):
            _add_tree(SubElement(classifiers, "_"), stages, next(trees))
    _add_features(SubElement(cascade, "features"), stages.tests)
    indent(root)
    return b'<?xml version="1.0"?>\n' + bytes(tostring(root)) + b"\n"


def _add(parent: Element, tag: str, *values: object) -> None:
    words = (f"{value:.8e}" if isinstance(value, np.floating) else str(value) for value in values)
    SubElement(parent, tag).text = " ".join(words)


def _add_tree(tree: Element, stages: Stages, nodes: Iterable[int]) -> None:
    numbers: list[object] = []
    leaves: list[object] = []
    for node in nodes:
        for child, vote in zip(stages.children[node], stages.votes[node], strict=True):
            numbers.append(child or -len(leaves))
            if not child:
                leaves.append(vote)
        tests = stages.tests
        numbers += [node, *([tests.thresholds[node]] if isinstance(tests, HaarTests) else tests.subsets[node])]
    _add(tree, "internalNodes", *numbers)
    _add(tree, "leafValues", *leaves)


def _add_features(features: Element, tests: HaarTests | LbpTests) -> None:
    if isinstance(tests, LbpTests):
        for cell in tests.cells:
            _add(SubElement(features, "_"), "rect", *cell)
        return
    for rectangles, weights, tilted in zip(tests.rectangles, tests.weights, tests.tilted, strict=True):
        feature = SubElement(features, "_")
        listed = SubElement(feature, "rects")
        for used in range(3 if weights[2] else 2):
            _add(listed, "_", *rectangles[used], weights[used])
        _add(feature, "tilted", int(tilted))
