"""What a row of the table of model kinds says: how one is trained, imported, exported, evaluated and pictured."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple, get_type_hints

from app.vision.core.arrays import Pixels
from app.vision.core.model import Model, Progress, Trained
from app.vision.core.options import Options
from app.vision.core.photos import Photo
from app.vision.core.records import Record


class Data(Enum):
    """What a dataset must say about its photos."""

    BOXES = auto()
    """Annotations in any format that we read, or `pos/` and `neg/` folders."""
    LABELS = auto()
    """A folder per label."""
    ITEMS = auto()
    """A folder per label, or loose images labelled by file name."""
    IMAGES = auto()
    """Nothing."""


class Helper(NamedTuple):
    """Another model that a trainer builds on."""

    accepts: tuple[type[Model], ...]
    name: Callable[[Any], str | None]
    """From the trainer's options to the model's name; for None, the trainer is given None."""


@dataclass(frozen=True)
class Trainer:
    function: Callable[..., Trained]
    """Called by keyword with `photos`, `options`, `progress` and `helpers`. It may give a model of another kind."""
    data: Data
    needs_dataset: bool = True
    helpers: Mapping[str, Helper] = field(default_factory=dict)
    """By the name of their parameter."""

    @property
    def options(self) -> type[Options]:
        options: type[Options] = get_type_hints(self.function)["options"]
        return options

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""


class Evaluator(NamedTuple):
    function: Callable[[Any, Sequence[Photo], Progress], Record]
    """From a model and photos to a report."""
    data: Data
    picture: Callable[[Any], Pixels]
    """Draws the report."""


class Importer(NamedTuple):
    """Reads another program's model file."""

    format: str
    """Its name in a sentence, such as "an OpenCV cascade XML"."""
    recognises: Callable[[bytes], bool]
    """Given the file's first kilobytes."""
    read: Callable[[bytes], Model]


class Exporter(NamedTuple):
    write: Callable[[Any], bytes]
    suffix: str


@dataclass(frozen=True)
class Kind:
    name: str
    """Stored with every model, so it never changes. With a trainer, it is also the route: `train/<name>`."""
    model: type[Model]
    trainer: Trainer | None = None
    evaluator: Evaluator | None = None
    picture: Callable[[Any], Pixels] | None = None
    """Draws what the model has learned."""
    importer: Importer | None = None
    exporters: Mapping[str, Exporter] = field(default_factory=dict)
    """By the `format` that asks for them."""
