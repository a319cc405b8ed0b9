"""What every step of a filter is."""

from abc import abstractmethod
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from app.vision.core.arrays import Pixels, Uint8_2D
from app.vision.core.large_images import filtered_in_bands
from app.vision.core.records import Record

MID_GREY = 128
"""Stands for zero in a result that has a sign."""


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError(f"must be odd, so that it has a middle: try {size + 1}")
    return size


Size = Annotated[int, Field(ge=1, le=101), AfterValidator(_odd)]


class Sources(NamedTuple):
    """The uploaded images."""

    original: Pixels
    reference: Pixels | None
    mask: Uint8_2D | None


class Step(Record):
    """From bytes to bytes, with results rounded and clipped. Its field `op` is its name."""

    @abstractmethod
    def apply(self, image: Pixels, sources: Sources) -> Pixels: ...


class LocalStep(Step):
    """A step that looks only so far round each pixel, and so can work on a band of rows at a time."""

    @property
    def reach_px(self) -> int:
        return 0

    @abstractmethod
    def filtered(self, band: Pixels) -> Pixels: ...

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        return filtered_in_bands(self.filtered, image, self.reach_px)
