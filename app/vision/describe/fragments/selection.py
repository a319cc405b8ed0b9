"""Choosing fragments: Ullman, Vidal-Naquet and Sali, "Visual features of intermediate complexity" (2002).

Candidates of many sizes and resolutions are cut from the examples. Each gets the threshold at which finding it says
most about the class, and a greedy max-min search picks those that add most to one another.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float64_2D, Uint8_3D
from app.vision.core.records import Record
from app.vision.describe.fragments.matching import Fragment, cut, responses
from app.vision.learn.information import best_threshold, log_likelihood_ratios, select_max_min

_BLOCKS_PX = (1, 2, 3)
_SHAPES = ((4, 4), (4, 8), (8, 4), (7, 7), (10, 10))
"""Columns and rows. They are few, since fragments of one shape share the cost of normalising."""
_REACHES_PX = (1, 2)


class Evidence(Record):
    """A chosen fragment, and what finding it means."""

    fragment: Fragment
    threshold: float = Field(ge=-1, le=1)
    """The correlation at which it counts as found."""
    information_bits: float = Field(ge=0, le=1)
    """Its mutual information with the class, by itself."""
    if_found: float = Field(ge=-100, le=100)
    """The log-likelihood ratio, class to non-class, of finding it."""
    if_missing: float = Field(ge=-100, le=100)

    @property
    def weight(self) -> float:
        return self.if_found - self.if_missing


def random_candidates(positives: Uint8_3D, count: int, random: np.random.Generator) -> list[Fragment]:
    height, width = positives.shape[1:]
    sizes = [
        (*shape, px) for shape, px in product(_SHAPES, _BLOCKS_PX) if shape[0] * px <= width and shape[1] * px <= height
    ]
    candidates = []
    for columns, rows, block_px in random.choice(sizes, count).tolist():
        x, y = random.integers((width - columns * block_px + 1, height - rows * block_px + 1)).tolist()
        pixels = cut(positives[random.integers(len(positives))], x, y, columns, rows, block_px)
        candidates.append(Fragment(pixels=pixels, block_px=block_px, x=x, y=y, reach_px=random.choice(_REACHES_PX)))
    return candidates


def select_fragments(
    candidates: Sequence[Fragment], positives: Uint8_3D, negatives: Uint8_3D, count: int
) -> list[Evidence]:
    """Up to `count` of the candidates, in the order chosen. Patches are grey windows: (n, height, width)."""
    matches = [responses(patches, candidates) for patches in (positives, negatives)]
    thresholds, bits = np.array([best_threshold(*pair) for pair in zip(*matches, strict=True)]).T
    found = [each >= thresholds[:, None] for each in matches]
    chosen = select_max_min(found[0], found[1], count)
    if_found, if_missing = log_likelihood_ratios(found[0][chosen], found[1][chosen])
    return [
        Evidence(
            fragment=candidates[index],
            threshold=thresholds[index],
            information_bits=bits[index].clip(0, 1),
            if_found=if_found[rank],
            if_missing=if_missing[rank],
        )
        for rank, index in enumerate(chosen)
    ]


def evidence_of(patches: Uint8_3D, chosen: Sequence[Evidence]) -> Float64_2D:
    """What each fragment says of each patch, as log-likelihood ratios of shape (fragments, patches)."""
    matches = zip(chosen, responses(patches, [each.fragment for each in chosen]), strict=True)
    return np.array([np.where(best >= each.threshold, each.if_found, each.if_missing) for each, best in matches])
