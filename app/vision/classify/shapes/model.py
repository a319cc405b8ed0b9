"""A model of silhouettes: its examples, and one of three ways to compare a new shape with them."""

from collections.abc import Callable
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.classify.image import Classification, Classifier, ClassifyOptions, Verdict
from app.vision.classify.shapes.contexts import contexts_of, distances
from app.vision.classify.shapes.graphs import Graph
from app.vision.classify.shapes.traits import FEATURES, HOLE_SIZE, LOG_SIZE, Traits
from app.vision.core.arrays import (
    Array,
    Float32_1D,
    Float32_2D,
    Float32_3D,
    Float64_1D,
    Float64_2D,
    Int32_1D,
    Int64_1D,
    Pixels,
)
from app.vision.core.cpu import spread
from app.vision.core.lazy import lazy
from app.vision.core.records import Record
from app.vision.describe.shapes.parts import POINTS
from app.vision.learn.classifiers.calibration import Fence
from app.vision.learn.classifiers.classifier import VectorClassifier
from app.vision.learn.classifiers.rule import softmax, squared_norms

MOST_EXAMPLES = 5000
THRESHOLD = 0.4
SURELY_ALIKE = {"outline": 0.03, "structure": 0.08}
"""Distances that the pixel grid alone can put between two images of one shape."""

_SHORTLIST, _FIRST_CLASSES = 64, 5
_OTHER_HOLES, _OTHER_SIZE = 0.5, 0.3
_JAGGEDNESS = 0.4
_LEAST_SPREAD = 0.02
_UNLIKE = 2.0


class Comparison(NamedTuple):
    examples: Array
    distances: Array


class Examples(Record):
    outlines: Float32_3D
    features: Float32_2D
    owners: Int32_1D
    """The number of each one's class."""
    compare: Literal["outline", "features", "structure"]
    mirror: bool
    use_size: bool

    @model_validator(mode="after")
    def _each_is_whole(self) -> Self:
        count = len(self.owners)
        if self.outlines.shape != (count, POINTS, 2) or self.features.shape != (count, FEATURES):
            raise ValueError("each example needs an outline, features and a class")
        if not 0 < count <= MOST_EXAMPLES or max(np.abs(self.outlines).max(), np.abs(self.features).max()) > 1e7:
            raise ValueError(f"there must be 1 to {MOST_EXAMPLES} examples, each of a plausible size")
        return self

    def standardised(self, features: Array) -> Array:
        mean, weights = self._standard
        return np.asarray((features - mean) * weights, np.float32)

    def compared(self, traits: Traits, skip_self: bool = False) -> list[Comparison]:
        """Each shape with the examples whose features are nearest to its own; with only a few, if those settle it."""
        vectors = self.standardised(traits.features)

        def compare(row: int) -> Comparison:
            order = np.argsort(squared_norms(self._vectors - vectors[row]), kind="stable")
            shortlist = (order[order != row] if skip_self else order)[:_SHORTLIST]
            distances_to = self._measurer(traits.outlines[row], traits.features[row])
            if not skip_self and len(shortlist) > _FIRST_CLASSES:
                firsts = shortlist[np.sort(np.unique(self.owners[shortlist], return_index=True)[1])[:_FIRST_CLASSES]]
                best, runner_up, *_ = *np.sort(apart := distances_to(firsts)), np.inf
                if best < SURELY_ALIKE[self.compare] < runner_up - best:
                    return Comparison(firsts, apart)
            return Comparison(shortlist, distances_to(shortlist))

        return spread(compare, range(len(vectors)))

    def likeness(self, comparisons: list[Comparison], reaches: Array) -> Float64_2D:
        """For each shape and class, minus the distance to the nearest example, in units of that one's reach."""
        nearest = np.full((len(comparisons), self.owners.max() + 1), _UNLIKE)
        for row, (chosen, apart) in zip(nearest, comparisons, strict=True):
            np.minimum.at(row, self.owners[chosen], apart / reaches[chosen])
        return -nearest

    def _measurer(self, outline: Float32_2D, features: Float32_1D) -> Callable[[Int64_1D], Array]:
        """What gives one shape's distances from chosen examples."""
        shape = Graph.of(outline.astype(np.float64)) if self.compare == "structure" else contexts_of(outline[None])[0]
        coarseness = _JAGGEDNESS * min(np.exp(-features[LOG_SIZE]), 0.05)  # of small shapes, which is forgiven

        def distances_to(chosen: Int64_1D) -> Array:
            if isinstance(shape, Graph):
                apart = np.array([shape.distance(self._graphs[example]) for example in chosen])
            else:
                apart = distances(shape, self._contexts, chosen, self.mirror)
            gaps = np.abs(self.features[chosen] - features)
            besides = _OTHER_HOLES * gaps[:, HOLE_SIZE] ** 2 + self.use_size * _OTHER_SIZE * gaps[:, LOG_SIZE]
            return np.asarray(apart + besides - coarseness)

        return distances_to

    @lazy
    def _standard(self) -> tuple[Array, Array]:
        weights = 1 / np.hypot(self.features.std(axis=0), _LEAST_SPREAD)
        weights[LOG_SIZE] *= 3 * self.use_size
        return self.features.mean(axis=0), weights

    @lazy
    def _vectors(self) -> Array:
        return self.standardised(self.features)

    @lazy
    def _contexts(self) -> Float32_3D:
        return contexts_of(self.outlines)

    @lazy
    def _graphs(self) -> list[Graph]:
        return spread(Graph.of, self.outlines.astype(np.float64))


class Nearness(Record):
    """From likeness to the examples to the chance of each class."""

    reaches: Float64_1D
    """For each example, about 1: less where examples crowd, or they would claim the rare shapes round them."""
    sharpness: float = Field(gt=0, le=1e9)
    fence: Fence

    def scores(self, likeness: Float64_2D) -> Float64_2D:
        return np.asarray(softmax(likeness * self.sharpness) * self.fence.inside(likeness).clip(1e-6)[:, None])


class ShapeModel(Classifier):
    labels: list[str] = Field(min_length=1)
    examples: Examples
    nearness: Nearness | None = None
    rule: VectorClassifier | None = None
    """A model that compares features has this in place of `nearness`."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("two classes have the same label")
        if set(self.examples.owners.tolist()) != set(range(len(self.labels))):
            raise ValueError("each class needs an example, and each example a class")
        if self.nearness and (
            self.nearness.reaches.shape != self.examples.owners.shape or self.nearness.reaches.min() < 0.1
        ):
            raise ValueError("each example needs a reach of at least 0.1")
        by_features = self.examples.compare == "features"
        if (bool(self.rule), bool(self.nearness)) != (by_features, not by_features):
            raise ValueError(
                "a model of shapes needs a classifier if it compares features, and otherwise a calibration"
            )
        if self.rule and (self.rule.labels, self.rule.dimensions) != (self.labels, FEATURES):
            raise ValueError("the classifier must be of the model's labels and features")
        return self

    @property
    def classes(self) -> list[str]:
        return self.labels

    def classify(self, image: Pixels, options: ClassifyOptions) -> Classification:
        traits = Traits.of_whole(image)
        scores = self.scores(traits) if traits else np.zeros((1, len(self.labels)))
        label = [*self.labels, None][self.choices(scores, options.threshold)[0]] if traits else None
        return Classification(label=label, scores=Verdict.of(self.labels, scores[0], 0, options).scores)

    def scores(self, traits: Traits) -> Float64_2D:
        """Shape (shapes, classes)."""
        if self.nearness:
            return self.nearness.scores(self.examples.likeness(self.examples.compared(traits), self.nearness.reaches))
        assert self.rule
        return self.rule.scores(self.examples.standardised(traits.features))

    def choices(self, scores: Float64_2D, threshold: float | None) -> Int64_1D:
        """Each shape's class, or the number of classes if it is of none."""
        best, own = (self.rule.cheapest(scores), self.rule.threshold) if self.rule else (scores.argmax(1), THRESHOLD)
        return np.where(scores.max(axis=1) >= (own if threshold is None else threshold), best, len(self.labels))
