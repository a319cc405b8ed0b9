"""Templates that are stored, to be searched for by name."""

from collections.abc import Sequence
from typing import Literal, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Pixels, Uint8_2D, Uint8_3D
from app.vision.core.errors import InputError, LimitError
from app.vision.core.geometry import Point
from app.vision.core.images import Cutout, as_rgb, shrunk_to
from app.vision.core.lazy import lazy
from app.vision.core.model import Model, Progress, Trained
from app.vision.core.mosaic import mosaic
from app.vision.core.options import AngleRange, PointOption, Threshold
from app.vision.core.photos import Photo
from app.vision.core.records import Record
from app.vision.match.chamfer.outline import outlines_of
from app.vision.match.pose.patterns import Pattern
from app.vision.match.pose.poses import PoseOptions

Chosen = TypeVar("Chosen", bound=PoseOptions)

_MOST_TEMPLATES, _MOST_MEGAPIXELS = 1000, 50
_FARTHEST_PX = 1e6
_TILE_PX = 96


class SearchSettings(AngleRange):
    """What a request gets unless it says otherwise, and what `evaluate` uses."""

    min_scale: float = Field(1, ge=0.05, le=20)
    """Least size to search, as a multiple of the template's."""
    max_scale: float = Field(1, ge=0.05, le=20)
    """Greatest size to search, as a multiple of the template's."""
    threshold: Threshold = 0.8
    method: Literal["template", "chamfer"] = "template"
    """The route that `evaluate` measures. Both routes take the model."""


class TrainTemplateOptions(SearchSettings):
    origin: PointOption | None = None
    """The point to grip or click, in each template's own pixels: x,y. By default, its middle."""
    origins: str | None = Field(None, max_length=100_000)
    """Origins of single templates, by label or file name, as `clip:20,31;bolt.png:5,12.5`."""


class StoredTemplate(Record):
    label: str
    pixels: Pixels
    mask: Uint8_2D | None
    origin: Point | None

    @model_validator(mode="after")
    def _is_an_image(self) -> Self:
        if not self.pixels.size or self.pixels.shape[2:] not in ((), (3,)):
            raise ValueError("a template must be a grey or RGB image")
        if self.mask is not None and (self.mask.shape != self.pixels.shape[:2] or not self.mask.any()):
            raise ValueError("a mask must be the size of its template, and show some of it")
        if self.origin and max(abs(self.origin.x), abs(self.origin.y)) > _FARTHEST_PX:
            raise ValueError("an origin must be near its template")
        return self


class Templates(Model):
    templates: list[StoredTemplate] = Field(min_length=1, max_length=_MOST_TEMPLATES)
    settings: SearchSettings

    @property
    def classes(self) -> list[str]:
        return sorted({template.label for template in self.templates})

    @lazy
    def patterns(self) -> list[Pattern]:
        """Each keeps what searches prepare from it."""
        return [Pattern.of(Cutout(each.label, each.pixels.copy(), each.mask), each.origin) for each in self.templates]

    def completed(self, options: Chosen) -> Chosen:
        """The options, with the model's own in place of those that the request left out."""
        groups = {"min_angle", "max_angle"}, {"min_scale", "max_scale"}, {"threshold"}
        unset = [name for group in groups if group.isdisjoint(options.model_fields_set) for name in group]
        return options.model_copy(update={name: getattr(self.settings, name) for name in unset})

    def picture(self) -> Pixels:
        tiles: Uint8_3D = np.full((len(self.templates), _TILE_PX, _TILE_PX, 3), 255, np.uint8)
        for tile, template in zip(tiles, self.templates, strict=True):
            small = as_rgb(shrunk_to(template.pixels, _TILE_PX))
            tile[: small.shape[0], : small.shape[1]] = small
        return mosaic(tiles)


def wanted(uploads: Sequence[Cutout], model: Templates | None, options: Chosen) -> tuple[list[Pattern], Chosen]:
    """What a request asks to find, and how."""
    if bool(uploads) == bool(model):
        raise InputError("Send either `template`, a picture of what to find, or `model`, from train/template.")
    return (model.patterns, model.completed(options)) if model else ([Pattern.of(each) for each in uploads], options)


def train_template(photos: Sequence[Photo], options: TrainTemplateOptions, progress: Progress) -> Trained:
    """Store templates for match/template and match/chamfer. Transparent pixels are each one's mask."""
    megapixels = sum(photo.width * photo.height for photo in photos) / 1e6
    if len(photos) > _MOST_TEMPLATES or megapixels > _MOST_MEGAPIXELS:
        raise LimitError(f"A model holds up to {_MOST_TEMPLATES} templates, of {_MOST_MEGAPIXELS} megapixels in all.")
    origins = _origins(options.origins or "", photos)
    templates, notes = [], []
    for done, photo in enumerate(photos):
        progress(done / len(photos), f"Preparing {photo.name}")
        cutout = photo.cutout()
        pattern = Pattern.of(cutout)
        try:
            outlines_of(pattern)
        except InputError:
            notes.append(f"{photo.name} has too few edges for match/chamfer.")
        origin = next((origins[name] for name in _names(photo) if name in origins), options.origin)
        templates.append(StoredTemplate(label=photo.label, pixels=cutout.pixels, mask=cutout.mask, origin=origin))
    settings = SearchSettings(**options.model_dump(include=set(SearchSettings.model_fields)))
    return Trained(Templates(templates=templates, settings=settings), notes=notes)


def _names(photo: Photo) -> tuple[str, ...]:
    return photo.name, photo.name.rpartition("/")[2], photo.label


def _origins(text: str, photos: Sequence[Photo]) -> dict[str, Point]:
    origins, known = {}, {name for photo in photos for name in _names(photo)}
    for entry in filter(str.strip, text.split(";")):
        name, _, place = entry.strip().rpartition(":")
        try:
            x, y = map(float, place.split(","))
            origins[name] = Point(x=x, y=y)
        except ValueError:
            raise InputError(f"`origins` has {entry!r}; write each as name:x,y, with semicolons between.") from None
        if name not in known:
            raise InputError(f"`origins` names {name!r}, but no template has that label or file name.")
    return origins
