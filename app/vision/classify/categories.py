"""A classifier of whole images: any features, with any rule."""

from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np
from pydantic import JsonValue, model_validator

from app.vision.classify.features import AnyEncoder, FeatureOptions, encoded
from app.vision.classify.image import Classification, Classifier, ClassifyOptions, Neighbour, Pose, Verdict
from app.vision.core.arrays import Float32_1D, Float32_2D, Pixels, Uint8_4D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.geometry import wrapped_deg
from app.vision.core.images import as_grey, as_rgb, resized
from app.vision.core.model import Progress, Trained
from app.vision.core.mosaic import mosaic
from app.vision.core.photos import Photo
from app.vision.describe.whole.codebook import Codebook
from app.vision.describe.whole.eigen import Eigenimages, HasEigenimages
from app.vision.describe.whole.encoder import ENOUGH_PX, part_of, some_of
from app.vision.learn.classifiers.classifier import VectorClassifier
from app.vision.learn.classifiers.curves import Curves
from app.vision.learn.classifiers.distances import Nearest
from app.vision.learn.classifiers.fitting import check_labels, fit_classifier
from app.vision.learn.classifiers.rule import RuleOptions, members

_MOST_SIMILAR, _GLANCED_AT, _BLANK_LEVELS = 5, 12, 3
_THUMBNAIL_PX, _MOST_THUMBNAILS = 64, 96


class ImageClassifier(Classifier, HasEigenimages):
    encoder: AnyEncoder
    classifier: VectorClassifier
    example_names: list[str]
    """Of the training images, if the rule keeps them."""
    means: Uint8_4D
    """Each class's mean image, for features that have no picture of their own."""
    least_contrast: float
    """In grey levels. An image with less is blank as no example was, and features would only amplify its noise."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        probe = self.encoder.encode(np.zeros((1, 1), np.uint8))
        if len(probe) != self.classifier.dimensions or not np.isfinite(probe).all():
            raise ValueError("the features are not finite, or they and the classifier are of different lengths")
        rule = self.classifier.rule
        if isinstance(rule, Nearest) and len(self.example_names) != len(rule.examples):
            raise ValueError("each example needs its name")
        if not self.means.size or self.means.shape[1:] != (_THUMBNAIL_PX, _THUMBNAIL_PX, 3):
            raise ValueError("the classes' mean images are of the wrong size")
        return self

    @property
    def classes(self) -> list[str]:
        return self.classifier.labels

    @property
    def uses_colour(self) -> bool:
        return self.encoder.uses_colour

    @property
    def enough_px(self) -> int:
        return ENOUGH_PX

    def classify(self, image: Pixels, options: ClassifyOptions) -> Classification:
        vectors = self.encoder.encode(image)[None]
        rule, similar, evidence = self.classifier.rule, [], None
        if isinstance(rule, Nearest):
            distances = rule.distances(vectors)
            similar, evidence = self._similar(rule, distances[0]), rule.evidence_at(distances)
        scores = self.classifier.scores(vectors, evidence)[0]
        if _contrast(image) < self.least_contrast:
            scores *= 1e-6
        verdict = Verdict.of(self.classes, scores, self.classifier.threshold, options)
        label = verdict.label and self.classes[int(self.classifier.cheapest(scores))]
        return Classification(
            label=label, scores=verdict.scores, similar=similar, pose=self._pose(vectors, scores.argmax())
        )

    def eigenimages(self) -> Eigenimages:
        if not isinstance(self.encoder, Eigenimages):
            raise InputError("This classifier has no eigenimages; train one with `features=pca`.")
        return self.encoder

    def picture(self) -> Pixels:
        learned = self.encoder.picture()
        return mosaic(self.means) if learned is None else learned

    def _similar(self, rule: Nearest, distances: Float32_1D) -> list[Neighbour]:
        return [
            Neighbour(name=self.example_names[row], label=self.classes[rule.owners[row]], distance=distances[row])
            for row in np.argsort(distances, kind="stable")[: max(_MOST_SIMILAR, rule.neighbours)]
        ]

    def _pose(self, vectors: Float32_2D, owner: np.intp) -> Pose | None:
        if not isinstance(rule := self.classifier.rule, Curves) or rule.name != "manifold":
            return None
        position = float(rule.position(vectors, int(owner))[0])
        return Pose(position=position, angle=wrapped_deg(360 * position) if rule.closed else None)


class ClassifierOptions(RuleOptions, FeatureOptions):
    pass


def train_classifier(
    photos: Sequence[Photo], options: ClassifierOptions, progress: Progress, codebook: Codebook | None
) -> Trained:
    """Learn to name whole images from a folder per label; a few examples of each are enough."""
    check_labels([photo.label for photo in photos], options)
    encoder, vectors = encoded(photos, options, codebook, part_of(progress, 0, 0.8))
    progress(0.8, "Fitting and cross-validating")
    model, quality = classifier_of(photos, encoder, vectors, options)
    notes = [f"`auto` chose the classifier `{model.classifier.rule.name}`."] if options.classifier == "auto" else []
    if not quality:
        notes.append("With one image a class, nothing could be held out: scores and the threshold are guesses.")
    elif options.features == "fragments":
        notes.append("Fragments were chosen from all the images, so the quality here is optimistic.")
    return Trained(model, quality, notes)


def classifier_of(
    photos: Sequence[Photo], encoder: AnyEncoder, vectors: Float32_2D, options: RuleOptions
) -> tuple[ImageClassifier, dict[str, JsonValue]]:
    """And its quality. `vectors` are what `encoder` makes of `photos`."""
    labels = [photo.label for photo in photos]
    classifier, quality = fit_classifier(vectors, labels, options, encoder.backgrounds())
    by_class = [[photos[row] for row in rows.tolist()] for rows in members(np.unique(labels, return_inverse=True)[1])]
    means, contrasts = zip(*spread(_glance, by_class), strict=True)
    names = [photo.name for photo in photos] if isinstance(classifier.rule, Nearest) else []
    model = ImageClassifier(
        encoder=encoder,
        classifier=classifier,
        example_names=names,
        means=np.stack(means[:_MOST_THUMBNAILS]),
        least_contrast=min(_BLANK_LEVELS, min(contrasts) / 4),
    )
    return model, quality


def _glance(photos: Sequence[Photo]) -> tuple[Pixels, float]:
    """The mean of some of a class's images, and the least contrast among them."""
    images = (
        photo.read(True, _THUMBNAIL_PX / max(photo.width, photo.height)) for photo in some_of(photos, _GLANCED_AT)
    )
    thumbnails = [as_rgb(resized(image, _THUMBNAIL_PX, _THUMBNAIL_PX)) for image in images]
    return np.asarray(np.mean(thumbnails, axis=0), np.uint8), min(map(_contrast, thumbnails))


def _contrast(image: Pixels) -> float:
    return float(cv2.meanStdDev(as_grey(resized(image, _THUMBNAIL_PX, _THUMBNAIL_PX)))[1].item())
