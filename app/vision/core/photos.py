"""Training data as a trainer sees it. Pixels are read on demand, so memory follows the samples kept."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from app.vision.core.arrays import Float64_2D, Pixels
from app.vision.core.images import Cutout


@dataclass(frozen=True, eq=False)
class Photo:
    name: str
    width: int
    height: int
    read: Callable[[bool, float], Pixels]
    """`read(colour, scale)` decodes it afresh, from any thread: RGB if `colour` and the file has colour, else grey.

    The result has at least `scale` times the photo's size. It may be larger, up to full size: look at its shape.
    """
    label: str = ""
    """What the whole photo shows, in a dataset with a folder per label."""
    boxes: Float64_2D = field(default_factory=lambda: np.empty((0, 4)))
    """The objects in it, as drawn: they may reach outside. A photo with none is background."""
    box_labels: tuple[str, ...] = ()
    ignored: Float64_2D = field(default_factory=lambda: np.empty((0, 4)))
    """Crowds and difficult objects, which count neither way."""
    is_crop: bool = False
    """From a `pos/` folder, where its one box is the whole photo, or from a `neg/` folder."""
    read_cutout: Callable[[], Cutout] | None = None
    """For a file, which may have transparent parts."""

    def cutout(self) -> Cutout:
        """At full size and in any colour it has, with its alpha as a mask."""
        return self.read_cutout() if self.read_cutout else Cutout(self.name, self.read(True, 1))
