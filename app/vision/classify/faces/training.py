"""Enrolling a folder per person."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from pydantic import Field, JsonValue

from app.vision.classify.faces.appearance import Face
from app.vision.classify.faces.basis import FaceBasis
from app.vision.classify.faces.people import Finder, People
from app.vision.classify.faces.roster import Recognition
from app.vision.classify.image import ClassifyOptions
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.model import Example, Progress, Trained
from app.vision.core.photos import Photo
from app.vision.detect.soft_cascade import SoftCascade

GENERAL_BASIS = "general-eigenfaces"
_MOST_LISTED = 10


class EigenfacesOptions(Recognition):
    detect: bool = True
    """Find and align the face in each photo; turn it off if every image is one face, already cropped alike."""
    detector: str = Field("faces", min_length=1)
    """The cascade that finds faces. Its boxes should be like those of the shipped one."""
    basis: str = Field(GENERAL_BASIS, min_length=1)
    """The face basis that aligns them, from `train/face-basis`."""


def train_eigenfaces(
    photos: Sequence[Photo],
    options: EigenfacesOptions,
    progress: Progress,
    detector: SoftCascade | None,
    basis: FaceBasis,
) -> Trained:
    """Learn to name people from a folder of photos for each, or start empty and add them through `examples`."""
    model = People(
        settings=Recognition(**{name: getattr(options, name) for name in Recognition.model_fields}),
        finder=Finder(detector=detector, aligner=basis.aligner) if detector else None,
        usual=basis.usual(options.features),
    )
    done = count(1)

    def enrolled(photo: Photo) -> Face | str:
        progress(0.7 * next(done) / len(photos), f"Enrolling {len(photos)} faces")
        try:
            return model.features_of(model.read(photo))
        except InputError as error:
            return str(error)

    examples, left_out = [], defaultdict(list)
    for photo, face in zip(photos, spread(enrolled, photos), strict=True):
        if isinstance(face, Face):
            examples.append(Example(photo.name, photo.label, face))
        else:
            left_out[face].append(photo.name)
    notes = [f"Left out {len(names)} ({', '.join(names[:_MOST_LISTED])}). {why}" for why, names in left_out.items()]
    if photos and not examples:
        hint = ["If the images are faces already cropped, set `detect=false`."] if detector else []
        raise InputError(" ".join(["No face could be enrolled.", *notes, *hint]))
    progress(0.7, "Measuring on held-out faces")
    return Trained(model, _quality(model, examples), notes, examples=examples)


def _quality(model: People, examples: Sequence[Example[Face]]) -> dict[str, JsonValue]:
    """With one photo held out of each person who has several."""
    people = defaultdict(list)
    for example in examples:
        people[example.label].append(example)
    held_out = {label: own[turn % len(own)] for turn, (label, own) in enumerate(people.items()) if len(own) > 1}
    if not held_out or len(people) < 2:
        return {}
    rest = model.holding([example for example in examples if example is not held_out.get(example.label)])
    verdicts = rest.verdicts([example.features.portrait for example in held_out.values()], ClassifyOptions(limit=1))
    answers = list(zip(held_out, verdicts, strict=True))
    return {
        "accuracy": float(np.mean([verdict.scores[0].label == label for label, verdict in answers])),
        "named": float(np.mean([verdict.label == label for label, verdict in answers])),
        "held_out": len(answers),
    }
