"""The examples of a gallery or a face model. Each is one row and one small blob."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select
from sqlalchemy.exc import IntegrityError

from app.services.cards import ExampleCard
from app.services.errors import NameTakenError, NotFoundError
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
                    if replace:
                        removed += self._delete(connection, id=card.id)
                    connection.execute(insert(examples).values(owner=self.owner, blob=added[0], **card.model_dump()))
            except IntegrityError:
                message = f"There is already an example with the id {card.id!r}; choose another or set `replace=true`."
                raise NameTakenError(message) from None

    def remove(self, **matching: str) -> None:
        with self.models.changing() as (_, removed), self.models.database.transaction() as connection:
            self._lock(connection)
            removed += self._delete(connection, **matching)
            if not removed:
                raise self._missing(**matching)

    def _lock(self, connection: Connection) -> None:
        if touch(connection, self.name) != self.owner:
            raise NameTakenError(f"The model {self.name!r} was replaced or deleted meanwhile; send the request again.")

    def _delete(self, connection: Connection, **matching: str) -> list[str]:
        chosen = delete(examples).filter_by(owner=self.owner, **matching)
        return list(connection.scalars(chosen.returning(examples.c.blob)))

    def _missing(self, **matching: str) -> NotFoundError:
        wanted = " and ".join(f"the {field} {value!r}" for field, value in matching.items())
        return NotFoundError(f"The model {self.name!r} has no example with {wanted}.")
