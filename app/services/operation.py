"""What a row of the operations table says about a method."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import Field

from app.services.fields import extended
from app.services.rendering import MEDIA_TYPES, PNG, Renderer
from app.vision.core.lazy import lazy
from app.vision.core.model import Model
from app.vision.core.options import BoxOption, Options
from app.vision.core.records import Record


@dataclass(frozen=True)
class Upload:
    """An image file that a method takes, under the name of its parameter."""

    description: str
    colour: bool | Callable[[Any, Any], bool] = False
    """Whether to decode colour, if the file has it. This and `enough_px` may be functions of the options and model."""
    cutout: bool = False
    """Pass a `Cutout`, with the file's name and its alpha as a mask, instead of plain pixels."""
    many: bool = False
    """It may be repeated, and arrives as a list."""
    required: bool = True
    """If not, it arrives as None, or as an empty list, when it is left out."""
    covers_image: bool = False
    """It must be the size of `image`, and `roi` crops it too."""
    enough_px: int | Callable[[Any, Any], int | None] | None = None
    """For an `image` whose longer side need be no longer than this: a large JPEG is then decoded smaller, and the
    result is mapped back. Not for methods that take options in pixels or give a `Raster`."""


GREY = Upload("The image.")
COLOUR = Upload("The image.", colour=True)


@dataclass(frozen=True)
class ModelChoice:
    """The stored model that a method takes, as its `model` parameter."""

    accepts: tuple[type[Model], ...]
    description: str
    default: str | None = None
    required: bool = True


@dataclass(frozen=True)
class Operation:
    route: str
    """Such as `detect/objects`."""
    function: Callable[..., Record]
    """Called by keyword with its uploads, `model` and `options`. Its annotations give the options and the result."""
    uploads: Mapping[str, Upload]
    model: ModelChoice | None = None
    outputs: Mapping[str, Renderer] = field(default_factory=dict)
    """The formats besides JSON. `npz` gives named arrays, `csv` gives rows, and any other a picture."""
    default_output: str = "json"
    about: str = ""
    """What the route does, if the function's docstring is too general to say."""

    @property
    def capability(self) -> str:
        return self.route.partition("/")[0]

    @property
    def title(self) -> str:
        return self.route.title().replace("/", "").replace("-", "")

    @property
    def description(self) -> str:
        return self.about or inspect.getdoc(self.function) or ""

    @property
    def media_types(self) -> set[str]:
        return {MEDIA_TYPES.get(output, PNG) for output in self.outputs}

    @lazy
    def result(self) -> type[Record]:
        result: type[Record] = get_type_hints(self.function)["return"]
        return result

    @lazy
    def options(self) -> type[Options] | None:
        return get_type_hints(self.function).get("options")

    @lazy
    def form(self) -> type[Options]:
        """Everything that a caller sets, except the files."""
        fields: dict[str, Any] = {}
        if choice := self.model:
            default = ... if choice.required and choice.default is None else choice.default
            fields["model"] = (str | None, Field(default, description=choice.description))
        if "image" in self.uploads:
            fields["roi"] = (_Roi, None)
            fields["bit_depth"] = (_BitDepth, None)
        formats: Any = Literal[("json", *self.outputs)]
        fields["output"] = (formats, Field(self.default_output, description="The format of the answer."))
        return extended(self.options or Options, f"{self.title}Options", fields)


_Roi = Annotated[
    BoxOption | None,
    Field(description="Look only here: x,y,width,height. Results stay in the whole image's coordinates."),
]
_BitDepth = Annotated[
    int | None,
    Field(ge=8, le=32, description="Bits in use in a deep image; set it to keep grey levels alike between frames."),
]
