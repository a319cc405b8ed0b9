"""Erasing what is said elsewhere of a collection's labels, which may be people's names.

A card's notes name the files that were left out, and the results and errors of jobs name labels and files.
"""

import re
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, select, update

from app.services.kinds import KINDS
from app.services.store.schema import jobs, models
from app.vision.core.model import Collection

_ERASED = "Its report was erased along with the examples that it named"


def erase_label(connection: Connection, name: str, label: str) -> tuple[bool, list[str]]:
    """Erase the notes and reports that have the label in them. Says whether any did, and gives the blobs to discard."""
    word = re.compile(rf"(?<![^\W_]){re.escape(label)}(?![^\W_])")  # not within a longer run of letters and digits
    card = connection.execute(select(models.c.card).filter_by(name=name)).scalar_one()
    notes = [note for note in card["notes"] if not word.search(note)]
    connection.execute(update(models).filter_by(name=name).values(card=card | {"notes": notes}))
    naming = [
        job
        for job in _ended_jobs(connection, name)
        if any(map(word.search, _texts([job.order.get("classes"), job.error, job.result])))
    ]
    return bool(naming) or notes != card["notes"], _blank(connection, naming)


def erase_reports(connection: Connection, name: str) -> list[str]:
    """All those on a collection that is deleted or replaced. Gives the blobs to discard."""
    return _blank(connection, _ended_jobs(connection, name))


def _ended_jobs(connection: Connection, name: str) -> list[Row[Any]]:
    collections = [kind.name for kind in KINDS.values() if issubclass(kind.model, Collection)]
    on_it = jobs.c.order["model"].as_string() == name, jobs.c.order["kind"].as_string().in_(collections)
    return list(connection.execute(select(jobs).where(*on_it, jobs.c.status.not_in(("queued", "running")))))


def _blank(connection: Connection, rows: list[Row[Any]]) -> list[str]:
    for job in rows:
        blank = {"order": job.order | {"classes": None}, "error": job.error and _ERASED, "result": None}
        connection.execute(update(jobs).filter_by(id=job.id).values(message=_ERASED, picture=None, **blank))
    return [job.picture for job in rows if job.picture]


def _texts(value: object) -> Iterator[str]:
    """The strings in a JSON value, keys among them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(part)
