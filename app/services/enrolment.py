"""Adding one example to a gallery or a face model."""

from typing import BinaryIO

from pydantic import JsonValue
from pydantic_core import from_json

from app.services.cards import ExampleCard
from app.services.decoding import ImageFile
from app.services.library import Library
from app.settings import Settings
from app.vision.core.cpu import working
from app.vision.core.errors import InputError


def enrol(library: Library, settings: Settings, name: str, card: ExampleCard, image: BinaryIO, replace: bool) -> None:
    with working(settings.time_limit_s):
        collection, examples = library.collection(name)
        pixels = ImageFile("`image`", image.read(), settings).pixels(colour=True)
        examples.add(card, collection.features_of(pixels), replace)


def parse_metadata(text: str | None) -> JsonValue:
    try:
        return ExampleCard(id="-", label="-", metadata=from_json(text or "null", allow_inf_nan=False)).metadata
    except ValueError:
        raise InputError('`metadata` is not JSON with finite numbers; send something like {"price": 12}.') from None
