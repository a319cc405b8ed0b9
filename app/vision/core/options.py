"""Options whose names mean the same on every route."""

from typing import Annotated, Self

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from app.vision.core.geometry import Box, Point
from app.vision.core.records import Record

_FARTHEST_PX = 1_000_000


class Options(Record):
    """A method's options: flat form fields, each with a default, bounds and a docstring."""

    model_config = ConfigDict(validate_default=True)  # so that a float's default of 0 is a float too

    @model_validator(mode="after")
    def _ranges_run_upward(self) -> Self:
        for least in type(self).model_fields:
            if least.startswith("min_"):
                most = "max_" + least.removeprefix("min_")
                low, high = getattr(self, least), getattr(self, most, None)
                if low is not None and high is not None and low > high:
                    raise ValueError(f"`{least}` ({low:g}) is above `{most}` ({high:g}); swap them or set both")
        return self


def _parse_box(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        box = Box.from_row(map(float, value.split(",")))
    except ValueError:
        raise ValueError("expected four numbers, x,y,width,height, such as 10,20,300,200") from None
    if min(box.width, box.height) < 1 or max(map(abs, box.row)) > _FARTHEST_PX:
        raise ValueError(f"width and height must be at least 1, and no number over {_FARTHEST_PX}")
    return box


def _parse_point(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        x, y = map(float, value.split(","))
        return Point(x=x, y=y)
    except ValueError:
        raise ValueError("expected two numbers, x,y, such as 10,20.5") from None


PointOption = Annotated[Point, BeforeValidator(_parse_point), WithJsonSchema({"type": "string"})]
BoxOption = Annotated[Box, BeforeValidator(_parse_box), WithJsonSchema({"type": "string", "format": "box"})]
Threshold = Annotated[float, Field(ge=0, le=1, description="Least score to return; lower it to find more.")]
Limit = Annotated[int, Field(ge=1, le=10_000, description="Most results to return, best first.")]
MillimetresPerPixel = Annotated[
    float | None, Field(ge=1e-9, le=1e9, description="The size of a pixel; set it to get millimetres too.")
]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="Seeds the random choices; the same seed, the same answer.")]


class AngleRange(Options):
    min_angle: float = Field(0, ge=-360, le=360)
    """Least turn to search, in degrees counter-clockwise; a wider range is slower."""
    max_angle: float = Field(0, ge=-360, le=360)
    """Greatest turn to search, in degrees counter-clockwise; -180 to 180 finds any."""
