"""Jobs as rows. A job is accepted once its row is written, and only its row says what became of it."""

import re
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, BinaryIO, Literal
from uuid import uuid4

from pydantic import JsonValue
from sqlalchemy import Connection, Row, func, insert, select, update

from app.services.datasets.files import open_zip
from app.services.errors import BusyError, NotFoundError
from app.services.jobs.orders import Order, Outcome
from app.services.library import Library
from app.services.store.schema import jobs
from app.settings import Settings
from app.vision.core.errors import InputError
from app.vision.core.records import Record

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

MOST_WAITING = 100

_UNFINISHED = jobs.c.status.in_(("queued", "running"))
_LONGEST_SAVE = timedelta(hours=6)  # until then, an unlisted blob may belong to a change that is under way


class Job(Record):
    id: str
    task: Literal["train", "evaluate"]
    model: str
    created: datetime
    status: Status
    progress: float
    """From 0 to 1."""
    message: str
    """What it is doing now."""
    error: str | None
    result: dict[str, JsonValue] | None
    """The new model's card, or the evaluation's report."""


class JobBoard:
    def __init__(self, settings: Settings, library: Library) -> None:
        self.posted = threading.Event()
        """Set when this process accepts a job."""
        self._settings, self._store = settings, library.store
        self.database, self.blobs = library.store.database, library.store.blobs

    def submit(self, order: Order, uploads: Mapping[str, BinaryIO]) -> Job:
        if self.count("queued") >= MOST_WAITING:
            raise BusyError(f"{MOST_WAITING} jobs are waiting already; try again when some have finished.")
        for file in uploads.values():
            open_zip(file, self._settings)
            file.seek(0)
        id = uuid4().hex
        blobs = {field: self.blobs.put(file) for field, file in uploads.items()}
        order_fields = order.model_copy(update={"blobs": blobs}).model_dump(mode="json")
        waiting = {"status": "queued", "attempts": 0, "progress": 0, "message": "Waiting for a worker"}
        with self.database.transaction() as connection:
            connection.execute(insert(jobs).values(id=id, created=time.time(), order=order_fields, **waiting))
        self.posted.set()
        return self.job(id)

    def job(self, id: str) -> Job:
        return self._job(self._row(id))

    def page(self, offset: int, limit: int) -> list[Job]:
        with self.database.transaction() as connection:
            newest_first = select(jobs).order_by(jobs.c.created.desc()).offset(offset).limit(limit)
            rows = connection.execute(newest_first).all()
        return [self._job(row) for row in rows]

    def count(self, status: Status) -> int:
        with self.database.transaction() as connection:
            return connection.scalar(select(func.count()).where(jobs.c.status == status)) or 0

    def waiting(self) -> list[str]:
        with self.database.transaction() as connection:
            return list(connection.scalars(select(jobs.c.id).filter_by(status="queued").order_by(jobs.c.created)))

    def order(self, id: str) -> Order:
        return Order.model_validate(self._row(id).order)

    def picture(self, id: str) -> bytes:
        if not (blob := self._row(id).picture):
            raise NotFoundError("The job has no picture; an evaluation has one once it has succeeded.")
        return self.blobs.get(blob)

    def begin(self, id: str) -> int | None:
        """Mark the job as running and give the number of this attempt; or None if it has ended."""
        begun = update(jobs).where(jobs.c.id == id, _UNFINISHED).values(status="running", attempts=jobs.c.attempts + 1)
        with self.database.transaction() as connection:
            attempt: int | None = connection.scalar(begun.values(message="Starting").returning(jobs.c.attempts))
        return attempt

    def is_running(self, id: str, attempt: int) -> bool:
        row = self._row(id)
        return bool(row.status == "running" and row.attempts == attempt)

    def report(self, id: str, share: float, message: str) -> None:
        with self.database.transaction() as connection:
            _update(connection, id, progress=min(float(share), 1), message=message)

    def succeed(self, id: str, outcome: Outcome) -> None:
        """The model is saved in the transaction that ends the job: both happen, once, or neither does."""
        order = self.order(id)
        picture = outcome.picture and self.blobs.put(outcome.picture)

        def end(connection: Connection) -> None:
            done = {"status": "succeeded", "progress": 1, "message": "Done"}
            if not _update(connection, id, result=outcome.result, picture=picture, **done):
                raise InputError("The job has already ended.")

        if outcome.whole:
            self._store.save(outcome.whole, order.replace, also=end)
        else:
            with self.database.transaction() as connection:
                end(connection)
        self.blobs.discard(order.blobs.values())

    def fail(self, id: str, error: str) -> None:
        self._end(id, status="failed", message="Failed", error=error.replace("\x00", ""))

    def cancel(self, id: str) -> Job:
        """A job that has ended stays as it is."""
        self._end(id, status="cancelled", message="Cancelled")
        return self.job(id)

    def sweep(self) -> None:
        self.blobs.sweep(_LONGEST_SAVE, self._listed_blobs)

    def _listed_blobs(self) -> set[str]:
        with self.database.transaction() as connection:
            orders = connection.scalars(select(jobs.c.order).where(_UNFINISHED)).all()
            pictures = connection.scalars(select(jobs.c.picture).where(jobs.c.picture.is_not(None))).all()
        return {*pictures, *(blob for order in orders for blob in order["blobs"].values()), *self._store.listed_blobs()}

    def _end(self, id: str, **values: str) -> None:
        order = self.order(id)
        with self.database.transaction() as connection:
            _update(connection, id, **values)
        self.blobs.discard(order.blobs.values())

    def _job(self, row: Row[Any]) -> Job:
        state = {name: getattr(row, name) for name in ("id", "status", "progress", "message", "error", "result")}
        if row.result and row.order["task"] == "train":  # a collection's labels are kept only with its examples
            cards = (card.model_dump(mode="json") for card in self._store.cards(row.order["model"]))
            state["result"] = next((card for card in cards if card["created"] == row.result["created"]), row.result)
        created = datetime.fromtimestamp(row.created, UTC)
        return Job(task=row.order["task"], model=row.order["model"], created=created, **state)

    def _row(self, id: str) -> Row[Any]:
        if re.fullmatch("[0-9a-f]{32}", id):
            with self.database.transaction() as connection:
                if row := connection.execute(select(jobs).filter_by(id=id)).first():
                    return row
        raise NotFoundError(f"There is no job {id!r}; GET /v1/jobs lists those that there are.")


def _update(connection: Connection, id: str, **values: object) -> bool:
    return connection.execute(update(jobs).where(jobs.c.id == id, _UNFINISHED).values(values)).rowcount > 0
