"""A model of people's faces. Its own fields say nothing of anyone, so removing their examples erases them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.classify.faces.alignment import Aligner, Placement
from app.vision.classify.faces.appearance import (
    HEIGHT,
    THUMBNAIL_SIZE,
    WIDTH,
    Face,
    is_face_vector,
    portrait,
    variations,
)
from app.vision.classify.faces.roster import Recognition, Roster
from app.vision.classify.image import Classification, Classifier, ClassifyOptions, Verdict
from app.vision.core.arrays import Float32_1D, Pixels, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.geometry import Box
from app.vision.core.images import as_grey, resized
from app.vision.core.lazy import lazy
from app.vision.core.model import Collection, Example
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Record
from app.vision.describe.whole.eigen import Eigenimages, HasEigenimages
from app.vision.describe.whole.encoder import ENOUGH_PX
from app.vision.detect.objects import DetectOptions, detect_objects
from app.vision.detect.soft_cascade import SoftCascade

_THRESHOLD = 0.5
_SUBJECT_SHARE = 1 / 24  # of the photo's longer side: a smaller face is not what it is a photo of
_SMALL_FACE_PX, _RIVAL_SHARE = 32, 0.75
_LEAST_CROP_PX = 8
_MOST_FOR_EIGENFACES, _SCORES_PER_FACE = 1500, 10


class Finder(Record):
    """Copied into the model, since its faces must be found and aligned the same way for as long as it lives."""

    detector: SoftCascade
    aligner: Aligner

    def subjects(self, grey: Uint8_2D) -> list[Box]:
        """The faces that the photo might be of, the largest first. It should have one, so a doubtful one will do."""
        min_size, sure = round(max(grey.shape) * _SUBJECT_SHARE), self.detector.threshold
        options = DetectOptions(threshold=sure / 2, min_size=min_size if min_size > _SMALL_FACE_PX else None)
        found = detect_objects(grey, self.detector, options).detections
        chosen = [each for each in found if each.score >= sure] or found[:1]
        return sorted((each.box for each in chosen), key=lambda box: -box.width)

    def portraits(self, grey: Uint8_2D, boxes: Sequence[Box]) -> list[Uint8_2D]:
        image = Pyramid(grey)
        return spread(lambda box: portrait(image, self.aligner.aligned(image, Placement.of(box.row))), boxes)


class People(Collection[Face], Classifier, HasEigenimages):
    settings: Recognition
    finder: Finder | None
    """Without one, every image is a face already cropped."""
    usual: Float32_1D
    """The mean vector of faces in general, from the face basis."""
    _examples: Sequence[Example[Face]] = ()

    @model_validator(mode="after")
    def _usual_is_a_face(self) -> Self:
        if not is_face_vector(self.usual, self.settings.features):
            raise ValueError("the usual face does not fit the model's features")
        return self

    @property
    def classes(self) -> list[str]:
        return list(self._people)

    @property
    def enough_px(self) -> int | None:
        return None if self.finder else ENOUGH_PX

    def features_of(self, image: Pixels) -> Face:
        grey = as_grey(image)
        if not self.finder:
            if min(grey.shape) < _LEAST_CROP_PX or not np.ptp(grey):
                raise InputError(f"The image is blank, or under {_LEAST_CROP_PX} pixels across; send a cropped face.")
            return self._face(resized(grey, WIDTH, HEIGHT))
        if not (boxes := self.finder.subjects(grey)):
            raise InputError("No face was found; send a photo in which it is upright, and faces the camera.")
        if len(boxes) > 1 and boxes[1].width > _RIVAL_SHARE * boxes[0].width:
            raise InputError("There are several faces of about one size; crop the photo to one person.")
        return self._face(self.finder.portraits(grey, boxes[:1])[0])

    def holding(self, examples: Sequence[Example[Face]]) -> Self:
        if any(example.features.vector.shape != self.usual.shape for example in examples):
            raise InputError("An example's vector does not fit the model's features.")
        copy = type(self)(settings=self.settings, finder=self.finder, usual=self.usual)
        copy._examples = examples
        return copy

    def subject(self, image: Pixels) -> Uint8_2D:
        """The portrait of the largest face, or of the whole image taken as one."""
        grey = as_grey(image)
        if not self.finder:
            return resized(grey, WIDTH, HEIGHT)
        whole = Box.from_row((0, 0, *grey.shape[::-1]))
        return self.finder.portraits(grey, self.finder.subjects(grey)[:1] or [whole])[0]

    def classify(self, image: Pixels, options: ClassifyOptions) -> Classification:
        return Classification(**dict(self.verdicts([self.subject(image)], options)[0]))

    def verdicts(self, portraits: Sequence[Uint8_2D], options: ClassifyOptions) -> list[Verdict]:
        if not (portraits and self._examples):
            return [Verdict(label=None, scores=[]) for _ in portraits]
        return [Verdict.of(self.classes, scores, _THRESHOLD, options) for scores in self._roster.scores(portraits)]

    def eigenimages(self) -> Eigenimages:
        return self._eigenfaces

    def picture(self) -> Pixels:
        return self._eigenfaces.picture()

    def _face(self, portrait: Uint8_2D) -> Face:
        return Face(portrait=portrait, vector=variations(portrait, self.settings.features).mean(axis=0))

    @lazy
    def _people(self) -> dict[str, list[Face]]:
        people = defaultdict(list)
        for example in sorted(self._examples, key=lambda example: example.label):
            people[example.label].append(example.features)
        return people

    @lazy
    def _roster(self) -> Roster:
        """Made on first use, so that a run of enrolments pays for it once."""
        return Roster(list(self._people.values()), self.usual, self.settings)

    @lazy
    def _eigenfaces(self) -> Eigenimages:
        if len(self._examples) < 2:
            raise InputError("Eigenfaces need at least two faces; add examples first.")
        examples = self._examples[:: -(-len(self._examples) // _MOST_FOR_EIGENFACES)]
        thumbnails = np.stack([resized(example.features.portrait, *THUMBNAIL_SIZE) for example in examples])
        return Eigenimages.fit(thumbnails, self.settings.components)


class FacesOptions(ClassifyOptions):
    min_size: int | None = Field(None, ge=4, le=100_000)
    """Smallest face, in pixels across; raise it for speed. Faces under about 40 pixels are seldom named."""


class NamedFace(Verdict):
    box: Box


class NamedFaces(Record):
    faces: list[NamedFace]
    """The best named first, each with its ten best scores."""


def classify_faces(image: Pixels, model: People, options: FacesOptions) -> NamedFaces:
    """Find each face in a photo and name it; a stranger's label is null. This is not fit for authentication."""
    if not model.finder:
        raise InputError("This model is of cropped faces (`detect=false`); send one to classify/image, or train again.")
    found = detect_objects(image, model.finder.detector, DetectOptions(min_size=options.min_size, limit=10_000))
    boxes = [detection.box for detection in found.detections]
    each = ClassifyOptions(threshold=options.threshold, limit=_SCORES_PER_FACE)
    verdicts = model.verdicts(model.finder.portraits(image, boxes), each)
    faces = [NamedFace(**dict(verdict), box=box) for verdict, box in zip(verdicts, boxes, strict=True)]
    faces.sort(key=lambda face: -face.scores[0].score if face.scores else 0)
    return NamedFaces(faces=faces[: options.limit])
