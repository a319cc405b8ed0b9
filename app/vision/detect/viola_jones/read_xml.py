"""Reading OpenCV's cascade files: those of `opencv_traincascade`, and the older ones of `opencv_haartraining`."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree
from pydantic import ValidationError

from app.vision.core.arrays import Array
from app.vision.core.errors import InputError, LimitError
from app.vision.detect.viola_jones.cascade import ViolaJones
from app.vision.detect.viola_jones.stages import MOST_NODES, HaarTests, LbpTests, Stages

_MOST_BYTES, _MOST_TAGS = 30_000_000, 1_500_000
_ROOT = "<opencv_storage"


class _Node(NamedTuple):
    feature: list[float]
    """Haar: three rectangles with their weights, then 1 if they are tilted. LBP: one rectangle."""
    split: list[float]
    """Haar: the threshold. LBP: the subset."""
    children: list[float]
    votes: list[float]


_Stage = tuple[float, list[list[_Node]]]


def is_cascade_xml(data: bytes) -> bool:
    """Whether the file is markup, and so for `read_cascade` to read or to refuse."""
    return _text(data[:4096]).lstrip().startswith("<")


def read_cascade(data: bytes, label: str = "object") -> ViolaJones:
    """The model in a cascade file. The file doesn't say what it finds, hence `label`."""
    cascade = _cascade_element(_text(data))
    try:
        if cascade.find("size") is not None:
            (width, height), is_haar, stages = _numbers(cascade, "size", 2), True, list(_old_stages(cascade))
        else:
            (width,), (height,) = _numbers(cascade, "width", 1), _numbers(cascade, "height", 1)
            is_haar = _is_haar(cascade)
            stages = list(_new_stages(cascade, is_haar))
        return ViolaJones(labels=[label], stages=_assembled(_integers([width, height]), stages, is_haar))
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        cause = f"its window's {first['loc'][0]} is {first['input']} ({problem.lower()})" if first["loc"] else problem
    except ValueError as error:
        cause = str(error)
    raise InputError(f"The cascade can't be used: {cause}. Download or train it again.")


def _text(data: bytes) -> str:
    """All that matters is ASCII, so dropping the rest reads UTF-16, byte-order marks and any code page alike."""
    return data.translate(None, bytes([0, *range(128, 256)])).decode("ascii")


def _cascade_element(text: str) -> Element:
    if len(text) > _MOST_BYTES or text.count("<") > _MOST_TAGS:
        raise LimitError(f"A cascade may have {_MOST_BYTES // 10**6} MB and {_MOST_TAGS:,} XML tags; this has more.")
    if re.search(r"<!doctype html|<html", text[:4096], re.IGNORECASE):
        raise InputError("The file is a web page, not a cascade. On GitHub, download it with the Raw button.")
    # OpenCV allows what XML doesn't: "--" inside comments, and anything before or after the root.
    before, *commented = text.split("<!--")
    text = before + " ".join(part.partition("-->")[2] for part in commented)
    if _ROOT not in text:
        raise InputError("The file is not an OpenCV cascade: it has no <opencv_storage> element.")
    body, closing, _ = text[text.index(_ROOT) :].partition("</opencv_storage>")
    try:
        root: Element = ElementTree.fromstring(body + closing)
    except (ParseError, DefusedXmlException) as error:
        cause = str(error).partition(":")[0] if closing else "it is cut short"
        raise InputError(f"The cascade's XML is damaged ({cause}); download it again.") from None
    cascade = root.find("*[stages]")
    if cascade is None:
        raise InputError("The file holds no cascade. From a training folder, send cascade.xml, not a stage or params.")
    return cascade


def _numbers(parent: Element, path: str, count: int | None = None) -> list[float]:
    text, name = parent.findtext(path), parent.tag if path == "." else path
    if text is None:
        raise ValueError(f"a <{name}> is missing")
    try:
        numbers = [float(word) for word in text.split()]
    except ValueError:
        raise ValueError(f"a <{name}> holds {text.strip()[:40]!r} in place of numbers") from None
    if count is not None and len(numbers) != count:
        raise ValueError(f"a <{name}> holds {len(numbers)} numbers in place of {count}")
    return numbers


def _integers(numbers: object) -> Array:
    values = np.array(numbers, np.float64)
    if not ((values == np.rint(values)) & (values >= -(2**31)) & (values < 2**32)).all():
        raise ValueError("a size, a position or an index is not a whole number of 32 bits")
    return values.astype(np.int64).astype(np.int32)


def _is_haar(cascade: Element) -> bool:
    kind = cascade.findtext("featureType", "").strip(' \t\r\n"').upper()
    if kind not in ("HAAR", "LBP"):
        raise InputError(
            f"The cascade's features are of type {kind[:20] or 'unknown'}, and only HAAR and LBP can be read (OpenCV "
            "dropped HOG cascades in 3.0). Train a `hog` or `cascade` model on your images instead."
        )
    return kind == "HAAR"


def _haar_feature(feature: Element) -> list[float]:
    numbers = [number for rectangle in feature.iterfind("rects/_") for number in _numbers(rectangle, ".", 5)]
    if not 0 < len(numbers) <= 15:
        raise ValueError(f"a feature has {len(numbers) // 5} rectangles in place of 1 to 3")
    tilted = _numbers(feature, "tilted", 1) if feature.find("tilted") is not None else [0.0]
    return numbers + [0] * (15 - len(numbers)) + tilted


def _old_stages(cascade: Element) -> Iterator[_Stage]:
    """As OpenCV 4 does, this takes stages in the file's order, whatever their <parent> and <next> say."""
    for stage in cascade.iterfind("stages/_"):
        trees = [[_old_node(node) for node in tree] for tree in stage.iterfind("trees/_")]
        yield _numbers(stage, "stage_threshold", 1)[0], trees


def _old_node(node: Element) -> _Node:
    children, votes = [0.0, 0.0], [0.0, 0.0]
    for side, name in enumerate(("left", "right")):
        if node.find(f"{name}_node") is None:
            (votes[side],) = _numbers(node, f"{name}_val", 1)
        else:
            (children[side],) = _numbers(node, f"{name}_node", 1)
    feature = node.find("feature")
    if feature is None:
        raise ValueError("a <feature> is missing")
    return _Node(_haar_feature(feature), _numbers(node, "threshold", 1), children, votes)


def _new_stages(cascade: Element, is_haar: bool) -> Iterator[_Stage]:
    node_length = 4 if is_haar else 11
    if sum(len((nodes.text or "").split()) for nodes in cascade.iter("internalNodes")) > MOST_NODES * node_length:
        raise LimitError(f"The cascade has more than the limit of {MOST_NODES:,} nodes; train one with fewer stages.")
    features = [
        _haar_feature(item) if is_haar else _numbers(item, "rect", 4) for item in cascade.iterfind("features/_")
    ]
    for stage in cascade.iterfind("stages/_"):
        trees = [list(_new_nodes(tree, features, node_length)) for tree in stage.iterfind("weakClassifiers/_")]
        yield _numbers(stage, "stageThreshold", 1)[0], trees


def _new_nodes(tree: Element, features: list[list[float]], node_length: int) -> Iterator[_Node]:
    """A node is: left, right, feature, split. A child above 0 is a node, and any other is minus a leaf's index."""
    numbers, leaves = _numbers(tree, "internalNodes"), _numbers(tree, "leafValues")
    if len(numbers) % node_length:
        raise ValueError(f"an <internalNodes> holds {len(numbers)} numbers, where each node takes {node_length}")
    for start in range(0, len(numbers), node_length):
        left, right, feature, *split = numbers[start : start + node_length]
        if not (feature.is_integer() and 0 <= feature < len(features)):
            raise ValueError(f"a node tests feature {feature:g}, but there are {len(features)}")
        if not all(child.is_integer() and -child < len(leaves) for child in (left, right)):
            raise ValueError(f"a node leads to a leaf that is not among its tree's {len(leaves)}")
        votes = [0 if child > 0 else leaves[int(-child)] for child in (left, right)]
        yield _Node(features[int(feature)], split, [max(left, 0), max(right, 0)], votes)


@np.errstate(over="ignore")  # a number too large for `float32` is refused as not finite
def _assembled(window: Array, stages: list[_Stage], is_haar: bool) -> Stages:
    trees = [tree for _, stage_trees in stages for tree in stage_trees]
    nodes = [node for tree in trees for node in tree]
    if not nodes:
        raise ValueError("it has no trained stages")
    features, splits, children, votes = (np.array(column) for column in zip(*nodes, strict=True))
    tests: HaarTests | LbpTests
    if is_haar:
        weighted = features[:, :15].reshape(-1, 3, 5)
        tests = HaarTests(
            rectangles=_integers(weighted[..., :4]),
            weights=weighted[..., 4].astype(np.float32),
            tilted=features[:, 15] != 0,
            thresholds=splits[:, 0].astype(np.float32),
        )
    else:
        tests = LbpTests(cells=_integers(features), subsets=_integers(splits))
    return Stages(
        width=int(window[0]),
        height=int(window[1]),
        thresholds=np.array([threshold for threshold, _ in stages], np.float32),
        trees_per_stage=_integers([len(stage_trees) for _, stage_trees in stages]),
        nodes_per_tree=_integers([len(tree) for tree in trees]),
        children=_integers(children),
        votes=votes.astype(np.float32),
        tests=tests,
    )
