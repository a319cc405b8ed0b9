"""What a cascade is made of: stages of small trees, whose nodes test Haar or LBP features of a window."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Array, Bool_1D, Float32_1D, Float32_2D, Int32_1D, Int32_2D, Int32_3D
from app.vision.core.integral import corners
from app.vision.core.lazy import lazy
from app.vision.core.records import Record
from app.vision.detect.viola_jones.look_ups import LookUps, haar_look_ups, lbp_look_ups

MOST_NODES = 50_000
LARGEST_WINDOW_PX = 256  # the sum of a window's squared pixels must fit in 32 bits
_MOST_FEATURE_PIXELS = 16_000_000  # bounds the work of one window, as `MOST_NODES` does


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class HaarTests(Record):
    """A node goes left if its weighted sum of rectangles, over the window's contrast, is below its threshold."""

    kind: Literal["haar"] = "haar"
    rectangles: Int32_3D
    """Three to a node, as in `core.integral`. An unused one is all zeros."""
    weights: Float32_2D
    tilted: Bool_1D
    thresholds: Float32_1D

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        nodes = len(self.thresholds)
        shapes = self.rectangles.shape, self.weights.shape, self.tilted.shape
        _require(shapes == ((nodes, 3, 4), (nodes, 3), (nodes,)), "each node needs three weighted rectangles")
        _require((self.rectangles[..., 2:] >= 0).all(), "a rectangle has a negative size")
        _require(np.isfinite(self.weights).all() and np.isfinite(self.thresholds).all(), "a number is not finite")
        return self

    @lazy
    def outlines(self) -> Array:
        """Of shape (nodes, corners, 2): the x and y of points that enclose all that a node reads."""
        return corners(self.rectangles, self.tilted[:, None]).reshape(-1, 12, 2)

    @property
    def pixels(self) -> int:
        return int((self.rectangles[..., 2:].prod(axis=2).sum(axis=1) * (1 + self.tilted)).sum())

    @lazy
    def look_ups(self) -> LookUps:
        return haar_look_ups(self.rectangles, self.weights, self.tilted)


class LbpTests(Record):
    """A node goes left if the pattern of a 3×3 grid of cells is in its subset (Liao et al. 2007)."""

    kind: Literal["lbp"] = "lbp"
    cells: Int32_2D
    """The grid's top-left cell: x, y, width, height."""
    subsets: Int32_2D
    """One bit for each of the 256 patterns."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        nodes = len(self.cells)
        _require((self.cells.shape, self.subsets.shape) == ((nodes, 4), (nodes, 8)), "each node needs a cell and a set")
        _require((self.cells[:, 2:] >= 0).all(), "a rectangle has a negative size")
        return self

    @lazy
    def outlines(self) -> Array:
        return corners(self.cells * (1, 1, 3, 3), np.zeros(1, np.bool))

    @property
    def pixels(self) -> int:
        return 9 * int(self.cells[:, 2:].prod(axis=1).sum())

    @lazy
    def look_ups(self) -> LookUps:
        return lbp_look_ups(self.cells)


class Stages(Record):
    """A window passes a stage if its trees' votes add up to the stage's threshold. Nodes are listed tree by tree."""

    width: int = Field(ge=3, le=LARGEST_WINDOW_PX)
    height: int = Field(ge=3, le=LARGEST_WINDOW_PX)
    thresholds: Float32_1D
    trees_per_stage: Int32_1D
    nodes_per_tree: Int32_1D
    children: Int32_2D
    """Each node's left and right child, counted from its tree's root. 0 is a leaf."""
    votes: Float32_2D
    """The vote of each child that is a leaf."""
    tests: HaarTests | LbpTests = Field(discriminator="kind")

    @model_validator(mode="after")
    def _is_safe_to_run(self) -> Self:
        nodes, trees, outlines = len(self.children), self.nodes_per_tree, self.tests.outlines
        _require(0 < nodes <= MOST_NODES, f"it has {nodes} nodes, and must have from 1 to {MOST_NODES}")
        _require((self.trees_per_stage > 0).all() and (trees > 0).all(), "a stage or a tree is empty")
        _require(len(self.thresholds) == len(self.trees_per_stage), "each stage needs one threshold")
        _require(self.trees_per_stage.sum() == len(trees) and trees.sum() == nodes, "its counts do not add up")
        _require(self.children.shape == self.votes.shape == (len(outlines), 2), "its nodes' arrays differ in shape")
        _require(np.isfinite(self.votes).all() and np.isfinite(self.thresholds).all(), "a number is not finite")
        later = (self.children > self.places_in_tree()[:, None]) & (self.children < trees.repeat(trees)[:, None])
        _require((later | (self.children == 0)).all(), "a node's child is not a later node of its tree")
        outside = ((outlines < 0) | (outlines > (self.width, self.height))).any(axis=(1, 2))
        window = f"{self.width}×{self.height}"
        _require(not outside.any(), f"the feature of node {outside.argmax()} reaches outside the {window} window")
        _require(self.tests.pixels <= _MOST_FEATURE_PIXELS, f"its features cover over {_MOST_FEATURE_PIXELS:,} pixels")
        return self

    def followed_by(self, later: "Stages") -> "Stages":
        return Stages(**_joined(self, later) | {"tests": _joined(self.tests, later.tests)})

    def places_in_tree(self) -> Array:
        """Each node's number within its own tree."""
        roots = self.nodes_per_tree.cumsum() - self.nodes_per_tree
        return np.asarray(np.arange(len(self.children)) - roots.repeat(self.nodes_per_tree))


def _joined(first: Record, second: Record) -> dict[str, Any]:
    """The first's fields, with the second's arrays added to its own."""
    fields = {name: getattr(first, name) for name in type(first).model_fields}
    arrays = [name for name, value in fields.items() if isinstance(value, np.ndarray)]
    return fields | {name: np.concatenate([fields[name], getattr(second, name)]) for name in arrays}
