"""One model as one file: our own format, and other programs' through each kind's importer.

Ours is a zip of `keensight.json` (the format's version, the card and the list of examples), `model.npz` and
`examples/<position>.npz`.
"""

import json
import zipfile
from io import BytesIO

from pydantic import ValidationError

from app.services.cards import Card, ExampleCard, Whole, features_type
from app.services.errors import explain
from app.services.kinds import KINDS
from app.services.store.packing import pack, unpack
from app.settings import Settings
from app.vision.core.errors import InputError, LimitError
from app.vision.core.model import Collection, Example, Trained
from app.vision.core.records import Record

FORMAT = 1
SUFFIX = ".keensight"

_HEAD_BYTES = 64 << 10


class _Manifest(Record):
    format: int
    card: Card
    examples: list[ExampleCard]


def write_model(whole: Whole) -> bytes:
    listed = [ExampleCard(id=example.id, label=example.label, metadata=example.metadata) for example in whole.examples]
    manifest = _Manifest(format=FORMAT, card=whole.card, examples=listed)
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("keensight.json", manifest.model_dump_json(indent=2))
        archive.writestr("model.npz", pack(whole.model))
        for position, example in enumerate(whole.examples):
            archive.writestr(f"examples/{position}.npz", pack(example.features))
    return buffer.getvalue()


def export(whole: Whole, format: str) -> tuple[bytes, str]:
    """The file and its suffix."""
    if format == "keensight":
        return write_model(whole), SUFFIX
    exporters = KINDS[whole.card.kind].exporters
    if format not in exporters:
        formats = " or ".join(["keensight", *exporters])
        raise InputError(f"A model of the kind {whole.card.kind} has no `format` {format!r}; use {formats}.")
    return exporters[format].write(whole.model), exporters[format].suffix


def read_model(name: str, data: bytes, settings: Settings) -> Whole:
    """Nothing in the file is trusted."""
    if data.startswith(b"PK"):
        whole = _read_own(data, settings)
        return whole._replace(card=whole.card.model_copy(update={"name": name, "shipped": False}))
    importers = [kind.importer for kind in KINDS.values() if kind.importer]
    for importer in importers:
        if importer.recognises(data[:_HEAD_BYTES]):
            return Whole.of(name, Trained(importer.read(data)), data={"imported_from": importer.format})
    formats = ", or ".join([f"an exported {SUFFIX} file", *(importer.format for importer in importers)])
    raise InputError(f"The file is not a model that we can read; send {formats}.")


def _read_own(data: bytes, settings: Settings) -> Whole:
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > settings.max_model_mb * 1e6:
                raise LimitError(f"The model unpacks to more than the limit of {settings.max_model_mb:g} MB.")
            return _read_members(archive)
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and json each fail their way
        cause = explain(error.errors()) if isinstance(error, ValidationError) else error
        raise InputError(f"The model file is damaged, or is not a Keensight export: {cause}") from None


def _read_members(archive: zipfile.ZipFile) -> Whole:
    def read(name: str) -> bytes:
        with archive.open(name) as member:
            return member.read(archive.getinfo(name).file_size + 1)  # a bare `read` inflates past the stated size

    fields = json.loads(read("keensight.json"))
    if fields["format"] != FORMAT or fields["card"]["kind"] not in KINDS:
        raise InputError("The model was exported by a newer Keensight; upgrade this one to import it.")
    manifest = _Manifest.model_validate(fields)
    model = unpack(KINDS[manifest.card.kind].model, read("model.npz"))
    if not isinstance(model, Collection):
        return Whole(manifest.card.model_copy(update={"classes": model.classes}), model)
    if len({listed.id for listed in manifest.examples}) < len(manifest.examples):
        raise ValueError("two examples have the same id")
    features = features_type(model)
    examples = (
        Example(listed.id, listed.label, unpack(features, read(f"examples/{position}.npz")), listed.metadata)
        for position, listed in enumerate(manifest.examples)
    )
    return Whole(manifest.card.model_copy(update={"classes": []}), model, tuple(examples)).filled()
