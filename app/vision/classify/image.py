"""Naming a whole image with any classifier: what classifiers promise, and what they all share."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float64_1D, Pixels
from app.vision.core.model import Model
from app.vision.core.options import Limit, Options
from app.vision.core.photos import Photo
from app.vision.core.records import Record
from app.vision.core.results import Score


class ClassifyOptions(Options):
    threshold: float | None = Field(None, ge=0, le=1)
    """Least score that earns a `label`; raise it to turn more strangers away. Default: the model's own; 0 names all."""
    limit: Limit = 100


class LabelScore(Record):
    label: str
    score: Score


class Verdict(Record):
    label: str | None
    """Null when it is none of the classes."""
    scores: list[LabelScore]

    @staticmethod
    def of(labels: Sequence[str], scores: Float64_1D, threshold: float, options: ClassifyOptions) -> "Verdict":
        """From a score for each label, and the model's own threshold."""
        best_first = np.argsort(-scores, kind="stable")[: options.limit]
        ranked = [LabelScore(label=labels[index], score=scores[index]) for index in best_first]
        is_known = ranked and ranked[0].score >= (threshold if options.threshold is None else options.threshold)
        return Verdict(label=ranked[0].label if is_known else None, scores=ranked)


class Neighbour(Record):
    name: str
    """The training image's path in its dataset, or the example's id."""
    label: str
    distance: float


class Pose(Record):
    position: float
    """Along the class's views, from 0 at the first to 1 at the last, or back at the first if they are a loop."""
    angle: float | None
    """For a loop of evenly spaced views: degrees on from the first."""


class Classification(Verdict):
    similar: list[Neighbour] = Field(default_factory=list)
    """From a model that keeps its examples: the nearest ones."""
    pose: Pose | None = None
    """From `classifier=manifold`, for the best class."""


class Classifier(Model):
    @property
    def uses_colour(self) -> bool:
        """Whether `classify` wants RGB. It must take grey in any case."""
        return False

    @property
    def enough_px(self) -> int | None:
        """The longer side beyond which more pixels add nothing, if there is one."""
        return None

    def read(self, photo: Photo) -> Pixels:
        """As a request would decode it."""
        return photo.read(self.uses_colour, self.enough_px / max(photo.width, photo.height) if self.enough_px else 1)

    @abstractmethod
    def classify(self, image: Pixels, options: ClassifyOptions) -> Classification:
        """The whole image as one thing: `Classification(**dict(verdict))`, if there is no more to say."""


def classify_image(image: Pixels, model: Classifier, options: ClassifyOptions) -> Classification:
    """Say which of a model's classes the whole image shows, or that it shows none of them."""
    return model.classify(image, options)
