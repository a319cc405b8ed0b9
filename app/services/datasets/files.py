"""A dataset's files, from a zip or a folder, under tidy names. Nothing is extracted, so no path in a zip is trusted."""

import os
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from app.services.datasets.notes import Notes
from app.settings import Settings
from app.vision.core.errors import InputError, LimitError

MOST_FILES = 1_000_000

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "__pycache__"}
_NAME_IS_UTF8, _ENCRYPTED = 0x800, 0x1

Source = Path | BinaryIO
"""A folder or a zip."""


class File(NamedTuple):
    path: PurePosixPath
    size_bytes: int
    read: Callable[[], bytes]
    on_disk: Path | None = None


@contextmanager
def opened(source: Source, settings: Settings, notes: Notes) -> Iterator[list[File]]:
    """The files of a zip or a folder, in the natural order of their names."""
    if isinstance(source, Path) and source.is_dir():
        files = folder_files(source)
        _note_empty(
            [tidy_path(str(Path(folder).relative_to(source))) for folder, _, _ in os.walk(source)], files, notes
        )
        yield files
        return
    with source.open("rb") if isinstance(source, Path) else source as file, open_zip(file, settings) as archive:
        members = (member for member in archive.infolist() if not _is_folder(member))
        files = _tidy([File(tidy_path(_name(m)), m.file_size, partial(_read, archive, m)) for m in members])
        _note_empty([tidy_path(_name(member)) for member in archive.infolist() if _is_folder(member)], files, notes)
        yield files


def folder_files(folder: Path) -> list[File]:
    walk = os.walk(folder, followlinks=True)  # datasets often link to a shared folder of images
    paths = filter(Path.is_file, (Path(parent, name) for parent, _, names in walk for name in names))
    return _tidy([File(tidy_path(str(p.relative_to(folder))), p.stat().st_size, p.read_bytes, p) for p in paths])


def open_zip(file: BinaryIO, settings: Settings) -> zipfile.ZipFile:
    """Refuses, from its directory alone, a zip that can't be used."""
    try:
        archive = zipfile.ZipFile(file)
    except Exception as error:  # zipfile has no one error for a damaged directory
        raise InputError(f"The dataset is not a zip, or is cut short ({error}); zip the folder again.") from None
    members = archive.infolist()
    if sum(member.file_size for member in members) > settings.max_dataset_gb * 1e9:
        raise LimitError(f"The dataset unpacks to more than the limit of {settings.max_dataset_gb:g} GB.")
    if len(members) > MOST_FILES:
        raise LimitError(f"The dataset has more than the limit of {MOST_FILES:,} files.")
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise InputError("The dataset has a password; zip it again without one.")
    return archive


def tidy_path(name: str) -> PurePosixPath:
    """One spelling for Windows' backslashes and macOS's decomposed accents."""
    text = unicodedata.normalize("NFC", name.encode(errors="replace").decode()).replace("\\", "/")
    return PurePosixPath(*(part for part in text.split("/") if part not in ("", ".", "..")))


def _name(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without the flag that says so."""
    if not member.flag_bits & _NAME_IS_UTF8:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    try:
        with archive.open(member) as content:
            return content.read(member.file_size + 1)  # a bare `read` inflates past the stated size
    except Exception as error:  # each compression has its own errors
        raise InputError(f"{member.filename} can't be unzipped ({error}); zip the folder again.") from None


def _is_folder(member: zipfile.ZipInfo) -> bool:
    return member.filename.endswith(("/", "\\"))


def _is_clutter(path: PurePosixPath) -> bool:
    return not path.parts or any(part.startswith(".") or part.lower() in _CLUTTER for part in path.parts)


def _tidy(files: list[File]) -> list[File]:
    return sorted((file for file in files if not _is_clutter(file.path)), key=lambda file: _natural(file.path))


def _note_empty(folders: list[PurePosixPath], files: list[File], notes: Notes) -> None:
    filled = {parent for folder in {file.path.parent for file in files} for parent in (folder, *folder.parents)}
    for folder in sorted(set(folders) - filled):
        if not _is_clutter(folder):
            notes.add("Empty folders", folder)


def _natural(path: PurePosixPath) -> tuple[str, str]:
    """Puts view2 before view10."""
    name = str(path.parent / path.stem)
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), str(path)
