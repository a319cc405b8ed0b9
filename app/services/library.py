"""From a name to a loaded model, whether shipped or a user's."""

import logging
import re
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from app.services.cards import NAME_PATTERN, Card, Whole, features_type
from app.services.errors import NameTakenError, NotFoundError
from app.services.kinds import KINDS, kind_names
from app.services.model_file import SUFFIX, read_model
from app.services.store.blobs import Blobs
from app.services.store.database import Database
from app.services.store.examples import ExampleStore
from app.services.store.models import ModelStore, Version, name_taken, no_such_model
from app.services.store.packing import unpack
from app.settings import Settings
from app.vision.core.errors import InputError
from app.vision.core.model import Collection, Example, Model

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]
SHIPPED_FOLDER = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"
"""Inside the package in a wheel, and beside it in a checkout."""


class _Loaded(NamedTuple):
    version: Version
    whole: Whole
    examples_by_blob: dict[str, Example[Any]]


class Library:
    """Every use checks the model's revision in SQL, so a change made by any process counts on the next request."""

    def __init__(self, settings: Settings, shipped_folder: Path = SHIPPED_FOLDER) -> None:
        self.store = ModelStore(Database(settings), Blobs(settings))
        self.damaged: dict[str, str] = {}
        """Models that could not be loaded, and why."""
        self._settings = settings
        self._shipped_files = {path.stem: path for path in sorted(shipped_folder.glob(f"*{SUFFIX}"))}
        self._shipped: dict[str, Whole] = {}
        self._loaded: dict[str, _Loaded] = {}
        self._loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def load_shipped(self) -> None:
        self._load_all(list(self._shipped_files))

    def load_stored(self) -> None:
        """This also drops from memory whatever another process has erased."""
        self._load_all(list({*self._loaded, *(card.name for card in self.store.cards())}))

    def model(self, name: str, accepts: tuple[type[Model], ...]) -> Model:
        whole = self.whole(name)
        if not isinstance(whole.model, accepts):
            wanted = ", ".join(kind_names(accepts))
            raise InputError(f"The model {name!r} is of the kind {whole.card.kind}; this takes one of: {wanted}.")
        return whole.model

    def whole(self, name: str) -> Whole:
        try:
            whole = self._shipped_model(name) if name in self._shipped_files else self._stored_model(name).whole
        except NotFoundError:
            self._forget(name)
            raise
        except InputError as error:
            self.damaged[name] = str(error)
            raise InputError(f"The model {name!r} can't be loaded. {error} Import or train it again.") from None
        self.damaged.pop(name, None)
        return whole

    def cards(self) -> list[Card]:
        self.load_shipped()
        return [*(whole.card for whole in self._shipped.values()), *self.store.cards()]

    def card(self, name: str) -> Card:
        if name in self._shipped_files:
            return self.whole(name).card
        if not self.store.version(name) or not (cards := self.store.cards(name)):
            raise no_such_model(name)
        return cards[0]

    def check_free(self, name: str, replace: bool) -> None:
        self._check_not_shipped(name)
        if not re.fullmatch(NAME_PATTERN, name):
            raise InputError("A model's name is up to 64 letters, digits, dots, dashes or underscores.")
        if not replace and self.store.version(name):
            raise name_taken(name)

    def import_file(self, name: str, data: bytes, replace: bool) -> Card:
        self.check_free(name, replace)
        self.store.save(read_model(name, data, self._settings), replace)
        return self.card(name)

    def delete(self, name: str) -> None:
        self._check_not_shipped(name)
        self.card(name)
        self.store.delete(name)
        self._forget(name)

    def collection(self, name: str) -> tuple[Collection[Any], ExampleStore]:
        """A model to extract features with, and its examples. It does not load any that were added meanwhile."""
        self._check_not_shipped(name)
        version, loaded = self.store.version(name), self._loaded.get(name)
        if not (version and loaded and loaded.version.blob == version.blob):
            loaded = self._stored_model(name)
        if not isinstance(loaded.whole.model, Collection):
            raise InputError(f"A model of the kind {loaded.whole.card.kind} has no examples; train it again instead.")
        return loaded.whole.model, ExampleStore(self.store, name, loaded.version.blob)

    def _load_all(self, names: list[str]) -> None:
        for name in names:
            try:
                with suppress(NotFoundError):
                    self.whole(name)
            except InputError as error:
                log.error("%s", error)

    def _check_not_shipped(self, name: str) -> None:
        if name in self._shipped_files:
            raise NameTakenError(f"{name!r} is a shipped model and can't be changed; use another name.")

    def _forget(self, name: str) -> None:
        self._loaded.pop(name, None)
        self.damaged.pop(name, None)

    def _shipped_model(self, name: str) -> Whole:
        if name not in self._shipped:
            whole = read_model(name, self._shipped_files[name].read_bytes(), self._settings)
            self._shipped[name] = whole._replace(card=whole.card.model_copy(update={"shipped": True}))
        return self._shipped[name]

    def _stored_model(self, name: str) -> _Loaded:
        while version := self.store.version(name):
            if (loaded := self._loaded.get(name)) and loaded.version == version:
                return loaded
            with self._loading[name]:
                if self._loaded.get(name) is loaded and (fresh := self._load(name, version, loaded)):
                    self._loaded[name] = fresh
                    return fresh
        raise no_such_model(name)

    def _load(self, name: str, version: Version, earlier: _Loaded | None) -> _Loaded | None:
        """Read only what `earlier` lacks. Gives None if the model changed under us."""
        try:
            card = self.card(name)  # afresh, or an export would name those who were removed
            if earlier and earlier.version.blob == version.blob:
                model, known = earlier.whole.model, earlier.examples_by_blob
            else:
                model, known = unpack(KINDS[card.kind].model, self.store.blobs.get(version.blob)), {}
            examples = self._examples(model, ExampleStore(self.store, name, version.blob), known)
        except (FileNotFoundError, InputError, KeyError) as error:
            if self.store.version(name) != version:
                return None
            raise error if isinstance(error, InputError) else InputError("Part of it is missing.") from None
        if not (now := self.store.version(name)) or now.blob != version.blob:
            return None
        return _Loaded(version, Whole(card, model, tuple(examples.values())).filled(), examples)

    def _examples(self, model: Model, stored: ExampleStore, known: dict[str, Example[Any]]) -> dict[str, Example[Any]]:
        if not isinstance(model, Collection):
            return {}
        features = features_type(model)
        return {
            row.blob: known.get(row.blob)
            or Example(row.id, row.label, unpack(features, self.store.blobs.get(row.blob)), row.metadata)
            for row in stored.rows()
        }
