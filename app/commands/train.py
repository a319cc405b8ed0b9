"""`keensight train` and `keensight evaluate`: the work of a job, done in this process."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from app.commands.flags import chosen, filled, parser_for
from app.commands.terminal import open_library, progress_bar
from app.services.jobs.orders import (
    TRAINERS,
    Order,
    Outcome,
    carry_out,
    evaluation_order,
    training_form,
    training_order,
)
from app.services.kind import Data
from app.services.library import Library
from app.settings import Settings
from app.vision.core.cpu import working


def train_model(kind: str | None, arguments: Sequence[str]) -> None:
    trainer = chosen(TRAINERS, kind, "kind")
    form = training_form(str(kind))
    parser = parser_for(f"train {kind}", trainer.description, form)
    parser.add_argument("dataset", type=Path, nargs=None if trainer.needs_dataset else "?", help="A folder or a zip.")
    if trainer.data is Data.BOXES:
        parser.add_argument("--backgrounds", type=Path, help="A folder or a zip of images without the objects.")
    given, settings = vars(parser.parse_args(arguments)), Settings()
    library = open_library(settings)
    order = training_order(str(kind), filled(form, given), library)
    sources = {field: given[field] for field in ("dataset", "backgrounds") if given.get(field)}
    outcome = _carried_out(order, sources, library, settings)
    if outcome.whole:
        library.store.save(outcome.whole, order.replace)
    print(library.card(order.model).model_dump_json(indent=2))


def evaluate_model(name: str, dataset: Path, classes: str | None, picture: Path | None) -> None:
    settings = Settings()
    library = open_library(settings)
    outcome = _carried_out(evaluation_order(name, classes, library), {"dataset": dataset}, library, settings)
    print(json.dumps(outcome.result, indent=2))
    if picture and outcome.picture:
        picture.write_bytes(outcome.picture)


def _carried_out(order: Order, sources: Mapping[str, Path], library: Library, settings: Settings) -> Outcome:
    with progress_bar() as progress, working():
        return carry_out(order, sources, library, settings, progress)
