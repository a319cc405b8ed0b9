"""Finding flat objects by their keypoints: a quick look first, and harder ones only while support is weak.

A weak sighting is only a guess. It is put to the test by straightening that part of the image and matching it afresh,
which multiplies the inliers of a true sighting and not those of a false one.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from pydantic import Field

from app.vision.core.arrays import Uint8_2D
from app.vision.core.errors import InputError
from app.vision.core.options import Limit, Options, Seed, Threshold
from app.vision.describe.keypoints import SIZE, Features
from app.vision.match.keypoints.fitting import Transform
from app.vision.match.keypoints.pairing import pair_up
from app.vision.match.keypoints.sightings import Sighting, Target, View, distinct
from app.vision.match.keypoints.verification import LEAST_PAIRS, is_plausible, placements, projected
from app.vision.match.keypoints.warps import Warp

Extractor = Callable[[Uint8_2D, int], Features]
"""From an image and a limit to its strongest features, whose descriptors have unit length."""

_PIXELS_PER_KEYPOINT = 250
_LEAST_KEYPOINTS, _MOST_KEYPOINTS = 800, 30_000
_SURE_INLIERS, _SURE_COVERAGE = 50, 0.5
_AMPLE_INLIERS = 150  # straightening would place it no better
_MOST_MISSES = 4
_TILTS = [(3.0, direction_deg) for direction_deg in range(10, 180, 30)]
_THOROUGH_TILTS = _TILTS + [(tilt, direction_deg) for tilt in (2.0, 4.2) for direction_deg in range(25, 180, 30)]


class SearchOptions(Options):
    transform: Transform = "homography"
    """The view's freedom: `similarity` turns and scales, `affine` also shears, `homography` adds depth."""
    threshold: Threshold = 0.25
    limit: Limit = 100
    min_inliers: int = Field(12, ge=LEAST_PAIRS, le=10_000)
    """Least number of agreeing pairs of keypoints; lower it for plain objects, at the risk of false matches."""
    ratio: float = Field(0.85, ge=0.1, le=1)
    """Lowe's test: how much nearer a descriptor's best match must be than its second. Raise it for more pairs."""
    max_distance: float = Field(1, ge=0, le=2)
    """Greatest distance between paired descriptors, which have unit length; lower it for fewer, surer pairs."""
    mirrored: bool = False
    """Whether to look for mirror images too, which takes twice as long."""
    effort: Literal["quick", "auto", "thorough"] = "auto"
    """`auto` looks at fine detail and steep slants only while support is weak; `quick` never, `thorough` always."""
    seed: Seed = 0


class Scales(NamedTuple):
    """At which the image is seen in a quick look, and in a fine one."""

    quick: float
    fine: float


def scale_for(pixels: int, wanted_pixels: int) -> float:
    """No more than 2: enlarging further shows no more keypoints."""
    return min(2.0, math.sqrt(wanted_pixels / pixels))


def described(warp: Warp, extract: Extractor, limit: int) -> Features:
    """The features of a scaled image, in the pixels of the image itself."""
    keypoints, descriptors = extract(warp.pixels, limit)
    keypoints[:, :SIZE] = projected(warp.to_image, keypoints)
    keypoints[:, SIZE] *= warp.to_image[0, 0]
    return Features(keypoints, descriptors)


def check_findable(name: str, grey: Uint8_2D, targets: Iterable[Target], extract: Extractor) -> None:
    """Refuse a picture whose keypoints, in each of its `targets`, are too few or too alike."""
    if not any(_is_found_squeezed(grey, target, extract) for target in targets):
        raise InputError(
            f"The {name} has too few distinctive keypoints to be found. Send a larger or more detailed picture, or "
            "find plain logos, icons and repeating patterns with `match/template`."
        )


def _is_found_squeezed(grey: Uint8_2D, target: Target, extract: Extractor) -> bool:
    scale, defaults = target.scale * target.width / grey.shape[1], SearchOptions()
    seen = extract(Warp(grey).scaled(0.9 * scale, 0.75 * scale).pixels, _LEAST_KEYPOINTS)
    pairs = pair_up(target.features, seen, defaults.ratio, defaults.max_distance)
    best = next(placements(pairs, target.width, target.height, "affine", 0), None)
    return best is not None and len(best.inliers.seen) >= defaults.min_inliers


@dataclass(frozen=True)
class Search:
    image: Warp
    extract: Extractor
    candidates: Callable[[Features, bool], Iterable[Target]]
    """From the features seen, and whether they are fine ones, to the targets worth trying, likeliest first."""
    options: SearchOptions
    has_rivals: bool = False
    """Whether targets compete. Then every sighting is straightened, so that all are scored on equal terms."""
    slanted: Callable[[float, float], Target] | None = None
    """From a tilt and its direction to the one target, slanted so. Without it, the image is tilted instead, which costs
    more and sees less."""

    def run(self, scales: Scales) -> list[Sighting]:
        quick = self._views(self.image.scaled(scales.quick))
        found, sure = self._look(quick, [])
        if self._goes_on(sure):
            found, _ = self._look(self._views(self.image.scaled(scales.fine)), found, fine=True)
        tilts = _THOROUGH_TILTS if self.options.effort == "thorough" else _TILTS
        for tilt in tilts if self.options.transform != "similarity" else ():
            if not self._goes_on(bool(found)):
                break
            if self.slanted:
                found, _ = self._look(quick, found, only=self.slanted(*tilt))
            else:
                found, _ = self._look(self._views(quick[0].warp.tilted(*tilt)), found)
        return found[: self.options.limit]

    def _goes_on(self, satisfied: bool) -> bool:
        return self.options.effort == "thorough" or (self.options.effort == "auto" and not satisfied)

    def _views(self, warp: Warp) -> list[View]:
        return [self._view(side) for side in ([warp, warp.mirrored()] if self.options.mirrored else [warp])]

    def _look(
        self, views: list[View], known: list[Sighting], fine: bool = False, only: Target | None = None
    ) -> tuple[list[Sighting], bool]:
        """What is known after this look, and whether it saw anything that was sure even before it was tested."""
        found, sure = list(known), False
        for seen in views:
            misses = 0
            for target in [only] if only else self.candidates(seen.features, fine):
                misses += 1
                settled = [other for other in found if other.target.key == target.key and _is_sure(other)]
                for guess in islice(self._sightings(target, seen), self.options.limit + _MOST_MISSES):
                    if any(map(guess.coincides_with, settled)):
                        misses = 0
                    elif (sighting := self._tested(guess)) and self._passes(sighting):
                        found.append(sighting)
                        sure, misses = sure or _is_sure(guess), 0
                if misses >= _MOST_MISSES:
                    break
        return distinct(found), sure

    def _tested(self, guess: Sighting) -> Sighting | None:
        """Straighten and match again, and once more if that brought more inliers but still too few to be sure."""
        target, is_ample = guess.target, guess.inliers >= _AMPLE_INLIERS and not self.has_rivals
        for attempt in range(2):
            if _is_sure(guess) and (attempt or is_ample):
                break
            warp = self.image.straightened(guess.homography, target.width, target.height, target.scale)
            if not (again := next(self._sightings(target, self._view(warp)), None)):
                return guess if attempt else None
            if again.score <= guess.score:
                break
            guess = again
        return guess

    def _view(self, warp: Warp) -> View:
        limit = min(max(warp.pixels.size // _PIXELS_PER_KEYPOINT, _LEAST_KEYPOINTS), _MOST_KEYPOINTS)
        return View(warp, self.extract(warp.pixels, limit))

    def _sightings(self, target: Target, seen: View) -> Iterator[Sighting]:
        options, slant = self.options, target.slant
        pairs = pair_up(
            slant.features if slant else target.features, seen.features, options.ratio, options.max_distance
        )
        height, width = slant.warp.pixels.shape if slant else (target.height, target.width)
        for placement in placements(pairs, width, height, options.transform, options.seed):
            placement = placement.of_source(slant.warp.to_image) if slant else placement
            if is_plausible(seen.warp.to_image @ placement.homography, target.width, target.height):
                yield Sighting.of(target._replace(slant=None), placement, seen.warp, self.image.pixels.shape)

    def _passes(self, sighting: Sighting) -> bool:
        return sighting.inliers >= self.options.min_inliers and sighting.score >= self.options.threshold


def _is_sure(sighting: Sighting) -> bool:
    return sighting.inliers >= _SURE_INLIERS and sighting.coverage >= _SURE_COVERAGE
