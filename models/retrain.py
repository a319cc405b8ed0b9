"""Retrain the shipped models, from the project's root: python -m models.retrain DATA_FOLDER [NAME ...]

docs/detectors.md says what the data folder holds, and where it comes from.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from app.services.cards import Whole
from app.services.datasets.reading import read_dataset
from app.services.jobs.orders import TRAINERS
from app.services.kind import Data
from app.services.model_file import SUFFIX, write_model
from app.settings import Settings
from app.vision.core.cpu import spread, tune_process
from app.vision.core.images import resized
from app.vision.core.photos import Photo
from app.vision.detect.objects import DetectOptions
from app.vision.detect.yunet.detector import YuNet, read_yunet

_NO_TERMS = "none stated in the copy used"
CREDITS = {
    "faces/train.zip": ("Labeled Faces in the Wild (Huang, Ramesh, Berg, Learned-Miller)", _NO_TERMS),
    "people/train": ("INRIA Person (Dalal, Triggs)", _NO_TERMS),
    "cars/train": ("UIUC Image Database for Car Detection (Agarwal, Awan, Roth)", "none stated"),
    "backgrounds": ("Naotoshi Seo's haartraining negatives; SUN and Wu et al., selected by James Hays", _NO_TERMS),
    "scenes/train": ("Eight scene categories (Oliva, Torralba)", "none stated"),
    "objects/train": ("Caltech-101 (Fei-Fei, Fergus, Perona)", _NO_TERMS),
}
"""Each source in the data folder: whose it is, and its terms."""


def with_faces_marked(data: Path, photos: list[Photo]) -> list[Photo]:
    """Everyday photos show hands and clothes, but also faces that nobody boxed; YuNet marks those."""
    return spread(partial(_faces_marked, read_yunet((data / "faces/yunet.onnx").read_bytes())), photos)


def _faces_marked(yunet: YuNet, photo: Photo) -> Photo:
    """Sure faces become examples, boxed as in LFW, and doubtful ones count neither way."""
    found = yunet.find(photo.read(True, 1), DetectOptions(threshold=0.4))
    if not len(found.boxes):
        return photo
    zoom = 1.5  # most of these faces are under the window's size
    width, height = round(zoom * photo.width), round(zoom * photo.height)
    centres = zoom * (found.boxes[:, :2] + found.boxes[:, 2:] * (0.5, 0.55))
    sides = zoom * 1.05 * np.sqrt(found.boxes[:, 2:].prod(axis=1, keepdims=True))
    sure = (found.scores > 0.7) & (sides[:, 0] >= 26)
    return replace(
        photo,
        width=width,
        height=height,
        read=lambda colour, _: resized(photo.read(colour, 1), width, height),
        boxes=np.hstack([centres - sides / 2, sides, sides])[sure],
        box_labels=("face",) * sure.sum(),
        ignored=np.hstack([centres - 0.75 * sides, 1.5 * sides, 1.5 * sides])[~sure],
    )


@dataclass(frozen=True)
class Shipped:
    kind: str
    dataset: str
    options: dict[str, Any] = field(default_factory=dict)
    label: str | None = None
    """What to call a detector's one class."""
    backgrounds: tuple[str, ...] = ()
    prepare_backgrounds: Callable[[Path, list[Photo]], list[Photo]] = lambda _, photos: photos
    notes: tuple[str, ...] = ()


SHIPPED = {
    "faces": Shipped(
        "cascade",
        "faces/train.zip",
        {"min_size": 24, "variation": 0.65, "mirror": True, "trees": 512, "samples": 160_000, "scale_factor": 1.26},
        label="face",
        backgrounds=("backgrounds", "people/train", "scenes/train", "objects/train"),
        prepare_backgrounds=with_faces_marked,
        notes=(
            "Faces outside LFW are model-labelled, by YuNet (Wu, Peng, Yu).",
            "Quality is measured on street photos, where most faces are small, blurred or turned away.",
        ),
    ),
    "people": Shipped(
        "cascade",
        "people/train",
        {"min_size": 30, "shapes": 1, "mirror": True, "trees": 512, "samples": 60_000, "scale_factor": 1.26},
        label="person",
        backgrounds=("backgrounds",),
        notes=("Many people in these photos have no box, and finding one counts as a false detection here.",),
    ),
    "cars": Shipped("cascade", "cars/train", {"mirror": True, "samples": 50_000}, "car", ("backgrounds",)),
    "general-codebook": Shipped("codebook", "backgrounds", {"words": 256, "everyday": True}),
    "general-eigenfaces": Shipped("face-basis", "faces/train.zip"),
    "pca-sift": Shipped("pca-sift", "backgrounds"),
    "visual-words": Shipped("vocabulary", "backgrounds"),
}


def retrained(name: str, shipped: Shipped, data: Path) -> Whole:
    trainer, start = TRAINERS[shipped.kind], time.monotonic()
    options = trainer.options(**shipped.options)
    with ExitStack() as stack:

        def read(source: str, layout: Data) -> list[Photo]:
            dataset = read_dataset({"dataset": data / source}, layout, [], Settings(), lambda *_: None)
            return stack.enter_context(dataset).photos

        photos = read(shipped.dataset, trainer.data)
        if shipped.label:
            photos = [replace(photo, box_labels=(shipped.label,) * len(photo.boxes)) for photo in photos]
        backgrounds = [photo for source in shipped.backgrounds for photo in read(source, Data.IMAGES)]
        photos += shipped.prepare_backgrounds(data, backgrounds)
        trained = trainer.function(
            photos=photos,
            options=options,
            progress=lambda _, message: print(f"{name}, {time.monotonic() - start:.0f} s: {message}", flush=True),
        )
    credits = [CREDITS[source] for source in (shipped.dataset, *shipped.backgrounds)]
    facts = {"images": len(photos), "sources": [{"name": credit, "terms": terms} for credit, terms in credits]}
    notes = [*trained.notes, *shipped.notes]
    return Whole.of(name, trained, settings=options.model_dump(mode="json"), data=facts | trained.data, notes=notes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(SHIPPED)}")
    arguments = parser.parse_args()
    tune_process()
    for name in arguments.names or SHIPPED:
        whole = retrained(name, SHIPPED[name], arguments.data)
        (Path(__file__).parent / f"{name}{SUFFIX}").write_bytes(write_model(whole))
        print(name, whole.card.quality)


if __name__ == "__main__":
    main()
