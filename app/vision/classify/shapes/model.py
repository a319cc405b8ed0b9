"""A model of silhouettes: its examples, and one of three ways to compare a new shape with them."""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.classify.image import Classification, Classifier, ClassifyOptions, Verdict
from app.vision.classify.shapes.contexts import contexts_of, distances
from app.vision.classify.shapes.graphs import Graph
from app.vision.classify.shapes.traits import FEATURES, HOLE_SIZE, LOG_SIZE, Traits
from app.vision.core.arrays import Array, Float32_2D, Float32_3D, Float64_1D, Float64_2D, Int32_1D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.lazy import lazy
from app.vision.core.records import Record
from app.vision.describe.shapes.parts import POINTS
from app.vision.learn.classifiers.calibration import Fence
from app.vision.learn.classifiers.classifier import VectorClassifier
from app.vision.learn.classifiers.rule import softmax, squared_norms

MOST_EXAMPLES = 5000
THRESHOLD = 0.4

_SHORTLIST = 64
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
        """Each shape with the examples whose features are nearest to its own."""
        vectors = self.standardised(traits.features)

        def compare(row: int) -> Comparison:
            order = np.argsort(squared_norms(self._vectors - vectors[row]), kind="stable")
            chosen = (order[order != row] if skip_self else order)[:_SHORTLIST]
            gaps = np.abs(self.features[chosen] - traits.features[row])
            besides = _OTHER_HOLES * gaps[:, HOLE_SIZE] ** 2 + self.use_size * _OTHER_SIZE * gaps[:, LOG_SIZE]
            besides -= _JAGGEDNESS * min(np.exp(-traits.features[row, LOG_SIZE]), 0.05)  # small shapes are coarse
            return Comparison(chosen, self._distances(traits.outlines[row], chosen) + besides)

        return spread(compare, range(len(vectors)))

    def likeness(self, comparisons: list[Comparison], reaches: Array) -> Float64_2D:
        """For each shape and class, minus the distance to the nearest example, in units of that one's reach."""
        nearest = np.full((len(comparisons), self.owners.max() + 1), _UNLIKE)
        for row, (chosen, apart) in zip(nearest, comparisons, strict=True):
            np.minimum.at(row, self.owners[chosen], apart / reaches[chosen])
        return -nearest

    def _distances(self, outline: Float32_2D, chosen: Array) -> Array:
        if self.compare == "structure":
            graph = Graph.of(outline.astype(np.float64))
            return np.array([graph.distance(self._graphs[example]) for example in chosen])
        return distances(contexts_of(outline[None])[0], self._contexts, chosen, self.mirror)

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
        if set(self.examples.owners.tolist()) != set(range(len(self.labels))):
            raise ValueError("each class needs an example, and each example a class")
        if self.nearness and (
            self.nearness.reaches.shape != self.examples.owners.shape or self.nearness.reaches.min() < 0.1
        ):
            raise ValueError("each example needs a reach of at least 0.1")
        if not self.nearness and (not self.rule or (self.rule.labels, self.rule.dimensions) != (self.labels, FEATURES)):
            raise ValueError("a model of shapes needs a calibration, or a classifier of its labels and features")
        return self

    @property
    def classes(self) -> list[str]:
        return self.labels

    def classify(self, image: Pixels, options: ClassifyOptions) -> Classification:
        if traits := Traits.of_whole(image):
            return Classification(**dict(self.verdicts(traits, options)[0]))
        return Classification(label=None, scores=Verdict.of(self.labels, np.zeros(len(self.labels)), 1, options).scores)

    def verdicts(self, traits: Traits, options: ClassifyOptions) -> list[Verdict]:
        if self.nearness:
            scores = self.nearness.scores(self.examples.likeness(self.examples.compared(traits), self.nearness.reaches))
            return [Verdict.of(self.labels, row, THRESHOLD, options) for row in scores]
        assert self.rule
        return [
            Verdict.by(self.rule, row, options) for row in self.rule.scores(self.examples.standardised(traits.features))
        ]
