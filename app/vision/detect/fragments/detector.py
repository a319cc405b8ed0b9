"""Summing the evidence of fragments, each found near its place in a window (Vidal-Naquet and Ullman 2003).

Fragments are combined as if they were independent: the paper's naive Bayes.
"""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Float32_1D, Float32_2D, Pixels
from app.vision.core.cpu import check_deadline
from app.vision.core.images import as_grey
from app.vision.core.kernel import kernel
from app.vision.describe.fragments.matching import Images
from app.vision.describe.fragments.selection import Evidence
from app.vision.detect.sliding import SlidingDetector

MOST_FRAGMENTS = 1000
_MOST_SHAPES = 32
_MARGIN_RANGE = 10


class FragmentDetector(SlidingDetector):
    """A margin is the summed log-likelihood ratio, scaled so that finding every fragment or none are 10 apart."""

    evidence: list[Annotated[list[Evidence], Field(min_length=1, max_length=MOST_FRAGMENTS)]]
    """For each window, in the order chosen."""

    WEAKEST_MARGIN: ClassVar[float] = -1.0

    @model_validator(mode="after")
    def _fragments_fit(self) -> Self:
        if len(self.evidence) != len(self.windows) or self.search.cell_px != 1:
            raise ValueError("each window needs its fragments, and windows must be one pixel apart")
        for window, chosen in zip(self.windows, self.evidence, strict=True):
            if not all(all(each.fragment.places(window.width, window.height)) for each in chosen):
                raise ValueError("a fragment lies outside its window")
        shapes = {(each.fragment.pixels.shape, each.fragment.block_px) for chosen in self.evidence for each in chosen}
        if len(shapes) > _MOST_SHAPES:
            raise ValueError(f"fragments may have at most {_MOST_SHAPES} shapes and resolutions")
        return self

    def margins(self, level: Pixels) -> list[Float32_2D]:
        image = Images(as_grey(level)[None])
        all_margins = [self.blank_margins(level, window) for window in self.windows]
        for window, chosen, margins in zip(self.windows, self.evidence, all_margins, strict=True):
            if not margins.size:
                continue
            rows, columns = margins.shape
            sums = np.full(rows * image.width, sum(each.if_missing for each in chosen), np.float32)
            for each in chosen:
                check_deadline()
                across, down = each.fragment.places(window.width, window.height)
                start, stop = image.place(across[0], down[0]), image.place(across[-1] + columns, down[-1] + rows - 1)
                correlations = image.correlations(each.fragment, start, stop)
                _add_where_found(correlations, each.threshold, len(across), len(down), image.width, each.weight, sums)
            unit = max(sum(abs(each.weight) for each in chosen), 1e-3) / _MARGIN_RANGE
            margins[:] = sums.reshape(rows, -1)[:, :columns] / unit
        return all_margins


@kernel
def _add_where_found(
    correlations: Float32_1D, threshold: float, columns: int, rows: int, pitch: int, weight: float, sums: Float32_1D
) -> None:
    """Add `weight` to each place from which a match lies within `columns` to the right and `rows` down."""
    found, level, amount = np.empty(len(correlations), np.uint8), np.float32(threshold), np.float32(weight)
    for place in range(len(found)):
        found[place] = correlations[place] >= level
    for count, distance in ((columns, 1), (rows, pitch)):
        near = np.zeros(len(found) - (count - 1) * distance, np.uint8)
        for shift in range(count):
            shifted = found[shift * distance :]
            for place in range(len(near)):
                near[place] |= shifted[place]
        found = near
    for place in range(len(found)):
        sums[place] += amount * np.float32(found[place])
