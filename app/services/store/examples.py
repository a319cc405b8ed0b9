"""The examples of a gallery or a face model. Each is one row and one small blob."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select
from sqlalchemy.exc import IntegrityError

from app.services.cards import ExampleCard
from app.services.errors import NameTakenError, NotFoundError
from app.services.store.erasure import erase_label
from app.services.store.models import ModelStore, touch
from app.services.store.packing import pack
from app.services.store.schema import examples
from app.vision.core.records import Record


class ExamplePage(Record):
    examples: list[ExampleCard]
    total: int


@dataclass(frozen=True)
class ExampleStore:
    """Of one version of one model: `owner` is its blob."""

    models: ModelStore
    name: str
    owner: str

    def rows(self) -> Sequence[Row[Any]]:
        with self.models.database.transaction() as connection:
            return connection.execute(select(examples).filter_by(owner=self.owner).order_by(examples.c.position)).all()

    def page(self, offset: int, limit: int, **matching: str) -> ExamplePage:
        chosen = select(examples).filter_by(owner=self.owner, **matching)
        with self.models.database.transaction() as connection:
            total = connection.scalar(select(func.count()).select_from(chosen.subquery())) or 0
            rows = connection.execute(chosen.order_by(examples.c.position).offset(offset).limit(limit))
            cards = [ExampleCard(id=row.id, label=row.label, metadata=row.metadata) for row in rows]
        return ExamplePage(examples=cards, total=total)

    def get(self, id: str) -> ExampleCard:
        for card in self.page(0, 1, id=id).examples:
            return card
        raise self._missing(id=id)

    def add(self, card: ExampleCard, features: Record, replace: bool) -> None:
        with self.models.changing() as (added, removed):
            added.append(self.models.blobs.put(pack(features)))
            try:
                with self.models.database.transaction() as connection:
                    self._lock(connection)
                    replaced = self._delete(connection, id=card.id) if replace else []
                    connection.execute(insert(examples).values(owner=self.owner, blob=added[0], **card.model_dump()))
                    removed += [row.blob for row in replaced]
                    if replaced:
                        self._erase_if_gone(connection, replaced[0].label, removed)
            except IntegrityError:
                message = f"There is already an example with the id {card.id!r}; choose another or set `replace=true`."
                raise NameTakenError(message) from None

    def remove(self, **matching: str) -> None:
        """By `id` or by `label`. A label with no example may still be named in a note on the files left out."""
        with self.models.changing() as (_, removed), self.models.database.transaction() as connection:
            self._lock(connection)
            rows = self._delete(connection, **matching)
            removed += [row.blob for row in rows]
            label = rows[0].label if rows else matching.get("label")
            was_named = label and self._erase_if_gone(connection, label, removed)
            if not rows and not was_named:
                raise self._missing(**matching)

    def _erase_if_gone(self, connection: Connection, label: str, removed: list[str]) -> bool:
        if connection.execute(select(examples.c.id).filter_by(owner=self.owner, label=label).limit(1)).first():
            return False
        was_named, pictures = erase_label(connection, self.name, label)
        removed += pictures
        return was_named

    def _lock(self, connection: Connection) -> None:
        if touch(connection, self.name) != self.owner:
            raise NameTakenError(f"The model {self.name!r} was replaced or deleted meanwhile; send the request again.")

    def _delete(self, connection: Connection, **matching: str) -> Sequence[Row[Any, Any]]:
        chosen = delete(examples).filter_by(owner=self.owner, **matching)
        return connection.execute(chosen.returning(examples.c.blob, examples.c.label)).all()

    def _missing(self, **matching: str) -> NotFoundError:
        wanted = " and ".join(f"the {field} {value!r}" for field, value in matching.items())
        return NotFoundError(f"The model {self.name!r} has no example with {wanted}.")
