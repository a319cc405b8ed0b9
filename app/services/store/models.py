"""Users' models. Blobs are written first and listed by one transaction, so no model is ever half there."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import uuid4

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import IntegrityError

from app.services.cards import NAME_PATTERN, Card, Whole
from app.services.errors import NameTakenError, NotFoundError
from app.services.kinds import KINDS
from app.services.store.blobs import Blobs
from app.services.store.database import Database
from app.services.store.erasure import erase_reports
from app.services.store.packing import pack
from app.services.store.schema import examples, models
from app.vision.core.errors import InputError
from app.vision.core.model import Collection

_INSERT: dict[str, Any] = {"sqlite": sqlite.insert, "postgresql": postgresql.insert}
_VERSION = select(models.c.blob, models.c.revision).where(models.c.name == bindparam("name"))


class Version(NamedTuple):
    blob: str
    revision: str


@dataclass(frozen=True)
class ModelStore:
    database: Database
    blobs: Blobs

    def version(self, name: str) -> Version | None:
        """Every request that names a model asks this."""
        if not re.fullmatch(NAME_PATTERN, name):
            return None
        with self.database.transaction() as connection:
            row = connection.execute(_VERSION, {"name": name}).first()
        return Version(*row) if row else None

    def cards(self, name: str | None = None) -> list[Card]:
        query = select(models).order_by(models.c.name)
        with self.database.transaction() as connection:
            rows = connection.execute(query if name is None else query.where(models.c.name == name)).all()
            return [_card(connection, row) for row in rows]

    def save(self, whole: Whole, replace: bool, also: Callable[[Connection], None] = lambda connection: None) -> None:
        """`also` runs in the same transaction, and stops it by raising."""
        name = whole.card.name
        with self.changing() as (added, removed):
            for record in (whole.model, *(example.features for example in whole.examples)):
                added.append(self.blobs.put(pack(record)))
            row = {"blob": added[0], "revision": uuid4().hex, "card": whole.card.model_dump(mode="json")}
            example_rows = [
                {"owner": added[0], "id": each.id, "label": each.label, "metadata": each.metadata, "blob": blob}
                for each, blob in zip(whole.examples, added[1:], strict=True)
            ]
            try:
                with self.database.transaction() as connection:
                    if replace:
                        removed += erase_reports(connection, name)
                    also(connection)
                    claim = _INSERT[connection.dialect.name](models).values(name=name, **row)
                    if replace:  # whoever had the name keeps it for a moment more, locked
                        claim = claim.on_conflict_do_update(index_elements=["name"], set_={"revision": row["revision"]})
                    if (old := connection.scalar(claim.returning(models.c.blob))) != added[0]:
                        removed += [old, *_delete_examples(connection, old)]
                        connection.execute(update(models).where(models.c.name == name).values(row))
                    if example_rows:
                        connection.execute(insert(examples), example_rows)
            except IntegrityError:
                raise name_taken(name) from None

    def delete(self, name: str) -> None:
        with self.changing() as (_, removed), self.database.transaction() as connection:
            blob = connection.scalar(delete(models).where(models.c.name == name).returning(models.c.blob))
            if blob is None:
                raise no_such_model(name)
            removed += [blob, *_delete_examples(connection, blob), *erase_reports(connection, name)]

    @contextmanager
    def changing(self) -> Iterator[tuple[list[str], list[str]]]:
        """Gives lists to fill with the blobs that a change adds and removes, and deletes those left unlisted."""
        added: list[str] = []
        removed: list[str] = []
        try:
            yield added, removed
        except Exception as error:
            # A commit that seems to fail may have gone through, so ask before deleting.
            if isinstance(error, InputError) or not self._lists_any(added):
                self.blobs.discard(added)
            raise
        self.blobs.discard(removed)
        if removed or not added:
            self.database.scrub()

    def listed_blobs(self) -> set[str]:
        with self.database.transaction() as connection:
            return set(connection.scalars(select(models.c.blob).union(select(examples.c.blob))))

    def _lists_any(self, blobs: list[str]) -> bool:
        return bool(blobs) and blobs[0] in self.listed_blobs()


def touch(connection: Connection, name: str) -> str | None:
    """Lock the model's row, mark it changed, and give its blob."""
    change = update(models).where(models.c.name == name).values(revision=uuid4().hex)
    blob: str | None = connection.scalar(change.returning(models.c.blob))
    return blob


def no_such_model(name: str) -> NotFoundError:
    return NotFoundError(f"There is no model called {name!r}; GET /v1/models lists those that there are.")


def name_taken(name: str) -> NameTakenError:
    return NameTakenError(f"There is already a model called {name!r}; choose another name or set `replace=true`.")


def _delete_examples(connection: Connection, owner: str) -> list[str]:
    return list(connection.scalars(delete(examples).where(examples.c.owner == owner).returning(examples.c.blob)))


def _card(connection: Connection, row: Row[Any]) -> Card:
    card = Card.model_validate(row.card)
    if card.kind not in KINDS or not issubclass(KINDS[card.kind].model, Collection):
        return card
    by_label = select(examples.c.label, func.count()).where(examples.c.owner == row.blob).group_by(examples.c.label)
    counts = dict(connection.execute(by_label).all())
    return card.model_copy(update={"classes": sorted(counts), "examples": sum(counts.values())})
