"""What a job is asked to do, and doing it. The command line carries orders out directly, with no job."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, JsonValue

from app.services.cards import Name, Whole
from app.services.datasets.files import Source
from app.services.datasets.reading import Dataset, read_dataset
from app.services.fields import extended
from app.services.kind import Data, Evaluator, Trainer
from app.services.kinds import KINDS
from app.services.library import Library
from app.services.png import png
from app.settings import Settings
from app.vision.core.errors import InputError
from app.vision.core.model import Collection, Model, Progress
from app.vision.core.options import Options
from app.vision.core.records import Record

TRAINERS = {kind.name: kind.trainer for kind in KINDS.values() if kind.trainer}

_READING_SHARE = 0.1

Replace = Annotated[bool, Field(description="Whether to replace what already has this name.")]
Classes = Annotated[str | None, Field(description="The classes to use, as a,b. Default: all that the dataset has.")]


class Order(Record):
    task: Literal["train", "evaluate"]
    model: Name
    kind: str
    replace: bool = False
    classes: str | None = None
    options: dict[str, JsonValue] = Field(default_factory=dict)
    blobs: dict[str, str] = Field(default_factory=dict)
    """The uploaded `dataset` and `backgrounds`."""


class Outcome(NamedTuple):
    result: dict[str, Any]
    whole: Whole | None = None
    """The model to save."""
    picture: bytes | None = None


def training_form(kind: str) -> type[Options]:
    """Everything that a caller sets, except the files."""
    fields: dict[str, Any] = {"name": (Name, ...), "replace": (Replace, False)}
    if TRAINERS[kind].data is not Data.IMAGES:
        fields["classes"] = (Classes, None)
    return extended(TRAINERS[kind].options, f"Train{kind.title().replace('-', '')}Options", fields)


def training_order(kind: str, form: Any, library: Library) -> Order:
    library.check_free(form.name, form.replace)
    _helpers(TRAINERS[kind], form, library)  # so that a misspelt name is refused at once
    options = form.model_dump(mode="json", include=set(TRAINERS[kind].options.model_fields))
    classes = getattr(form, "classes", None)
    return Order(task="train", model=form.name, kind=kind, replace=form.replace, classes=classes, options=options)


def evaluation_order(name: str, classes: str | None, library: Library) -> Order:
    kind = library.card(name).kind
    _evaluator(kind)
    return Order(task="evaluate", model=name, kind=kind, classes=classes)


def carry_out(
    order: Order, sources: Mapping[str, Source], library: Library, settings: Settings, progress: Progress
) -> Outcome:
    """`sources` has the zip or folder of the `dataset`, and perhaps of `backgrounds`."""

    def reading(share: float, message: str) -> None:
        progress(share * _READING_SHARE, message)

    def computing(share: float, message: str) -> None:
        progress(_READING_SHARE + share * (1 - _READING_SHARE), message)

    classes = [name.strip() for name in (order.classes or "").split(",") if name.strip()]
    if order.task == "train":
        trainer = TRAINERS[order.kind]
        with read_dataset(sources, trainer.data, classes, settings, reading) as dataset:
            return _train(order, trainer, dataset, library, computing)
    whole = library.whole(order.model)
    evaluator = _evaluator(whole.card.kind)
    with read_dataset(sources, evaluator.data, classes, settings, reading) as dataset:
        report = evaluator.function(whole.model, dataset.photos, computing)
    result = report.model_dump(mode="json") | {"data": dataset.summary, "notes": dataset.notes}
    return Outcome(result, picture=png(evaluator.picture(report)))


def _train(order: Order, trainer: Trainer, dataset: Dataset, library: Library, progress: Progress) -> Outcome:
    options = trainer.options.model_validate(order.options)
    helpers = _helpers(trainer, options, library)
    trained = trainer.function(photos=dataset.photos, options=options, progress=progress, **helpers)
    data = dataset.summary | trained.data
    if isinstance(trained.model, Collection):  # a removed example must not leave its label behind
        data.pop("per_class", None)
    whole = Whole.of(order.model, trained, settings=order.options, data=data, notes=[*dataset.notes, *trained.notes])
    return Outcome(whole.card.model_dump(mode="json"), whole)


def _helpers(trainer: Trainer, options: Options, library: Library) -> dict[str, Model | None]:
    return {
        parameter: library.model(name, helper.accepts) if (name := helper.name(options)) else None
        for parameter, helper in trainer.helpers.items()
    }


def _evaluator(kind: str) -> Evaluator:
    if evaluator := KINDS[kind].evaluator:
        return evaluator
    raise InputError(f"A model of the kind {kind} gives no answers that a dataset could score.")
