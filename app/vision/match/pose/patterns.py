"""From uploaded templates to what is searched for, and from the poses found back to an answer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Float64_2D, Pixels, Uint8_2D
from app.vision.core.errors import InputError
from app.vision.core.geometry import Point
from app.vision.core.images import Cutout
from app.vision.match.pose.poses import SCORE, Matches, NearMiss, PoseOptions, as_matches
from app.vision.match.pose.rivals import uncovered
from app.vision.match.pose.search import Found

_FAINT_ALPHA = 0.1


class Pattern(NamedTuple):
    """A template without its transparent margin, which may lie outside the image or over another match."""

    name: str
    pixels: Pixels
    shown: Uint8_2D | None
    """255 where a pixel counts, or None if all do."""
    outline: Float64_2D
    """The uploaded template's corners, clockwise from its top-left, then its origin: all from `pixels`' middle."""
    prepared: dict[str, Any]
    """What each kind of search has made of it, which a stored template keeps for the next request."""
    alpha: Uint8_2D | None = None
    """If any of the template is transparent, the opacity of `pixels`."""

    @classmethod
    def of(cls, template: Cutout, origin: Point | None = None) -> "Pattern":
        name, pixels, alpha = template
        height, width = pixels.shape[:2]
        right, down = (width - 1) / 2, (height - 1) / 2
        grip = (origin.x - right, origin.y - down) if origin else (0, 0)
        outline = np.array([(-right, -down), (right, -down), (right, down), (-right, down), grip])
        if alpha is None or alpha.min() >= 0.9 * alpha.max() > 0:
            return cls(name, pixels, None, outline, {})
        if not alpha.any():
            raise InputError(f"The template '{name}' is wholly transparent; make the part to look for opaque.")
        # A pixel that is partly transparent takes on its background, which is unknown.
        shown = (alpha >= 0.9 * alpha.max()) * np.uint8(255)
        x, y, columns, rows = cv2.boundingRect(shown)
        if one_colour(pixels, shown):  # then its shape counts, out to its faintest strokes
            x, y, columns, rows = cv2.boundingRect((alpha > _FAINT_ALPHA * alpha.max()).view(np.uint8))
        pixels, shown, alpha = (array[y : y + rows, x : x + columns].copy() for array in (pixels, shown, alpha))
        middle = x + (columns - 1) / 2 - right, y + (rows - 1) / 2 - down
        return cls(name, pixels, None if shown.all() else shown, outline - middle, {}, alpha)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


def one_colour(pixels: Pixels, shown: Uint8_2D | None) -> tuple[float, ...] | None:
    """The template's colour, if it has only the one, give or take compression."""
    mean, deviation = cv2.meanStdDev(pixels, mask=shown)
    if deviation.max() > 1 or np.abs((pixels if shown is None else pixels[shown > 0]) - mean.ravel()).max() > 6:
        return None
    return tuple(mean.ravel().round().tolist())


def report(patterns: Sequence[Pattern], found: Sequence[Found], options: PoseOptions) -> Matches:
    """Where templates of like size claim one place, the best has it. A small one may lie within a large one."""
    missed = not any(len(each.poses) for each in found)
    groups = [each.near_miss if missed else each.poses for each in found]
    poses, owners = np.concatenate(groups), [owner for owner, group in enumerate(groups) for _ in range(len(group))]
    if len(patterns) > 1:
        order = np.argsort(-poses[:, SCORE], kind="stable")
        sizes = np.array([pattern.size for pattern in patterns], np.float64)[owners][order]
        order = order[uncovered(poses[order], sizes, float(options.max_overlap), options.limit)]
        poses, owners = poses[order], [owners[row] for row in order.tolist()]
    outlines = np.array([pattern.outline for pattern in patterns]).take(owners, axis=0)
    answer = as_matches(poses, [patterns[owner].name for owner in owners], outlines)
    if missed and owners:
        return Matches(matches=[], best_rejected=NearMiss(score=answer.matches[0].score, box=answer.matches[0].box))
    return answer
