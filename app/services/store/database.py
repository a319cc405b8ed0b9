"""The SQL database: SQLite in the data folder, or Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import OperationalError

from app.services.errors import StorageError
from app.settings import Settings

_SQLITE_PRAGMAS = ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "secure_delete=ON")
_MIGRATION_LOCK = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(hashtext('keensight'))"}


def database_url(settings: Settings, file_name: str) -> URL:
    """The configured Postgres, or else the named SQLite file in the data folder."""
    if settings.database_url:
        return make_url(settings.database_url.get_secret_value()).set(drivername="postgresql+psycopg")
    settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    return URL.create("sqlite", database=str(settings.data_dir / file_name))


class Database:
    def __init__(self, settings: Settings) -> None:
        url = database_url(settings, "keensight.sqlite")
        self._is_sqlite = url.drivername == "sqlite"
        self._engine = create_engine(url, pool_pre_ping=not self._is_sqlite, max_overflow=-1, hide_parameters=True)
        if self._is_sqlite:
            event.listen(self._engine, "connect", _configure_sqlite)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """To read and then write, begin with a write: SQLite takes its lock only then."""
        try:
            with self._engine.begin() as connection:
                yield connection
        except OperationalError as error:
            raise StorageError(f"The database can't be used ({error.orig}); nothing was changed.") from error

    def migrate(self) -> None:
        from alembic import command, config  # slow to import, and jobs' processes never need it

        with self.transaction() as connection:
            connection.exec_driver_sql(_MIGRATION_LOCK[self._engine.name])
            alembic = config.Config(attributes={"connection": connection})
            alembic.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            command.upgrade(alembic, "head")

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, where deleted rows would linger."""
        if self._is_sqlite:
            with self.transaction() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()


def _configure_sqlite(connection: Any, _record: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
