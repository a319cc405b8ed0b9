"""One stage of Viola and Jones's cascade: discrete AdaBoost over stumps, until it rejects enough of the negatives.

Unlike the paper, a stage chooses from a random sample of the window's features, and tries 64 thresholds for each.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Bool_1D, Float32_1D, Float32_2D, Int32_1D, Uint8_2D, Uint8_3D, Uint32_2D
from app.vision.core.cpu import spread
from app.vision.core.integral import integral, tilted_integral
from app.vision.core.kernel import kernel
from app.vision.describe.haar import PATTERNS
from app.vision.detect.viola_jones.layout import LEAST_DEVIATION
from app.vision.detect.viola_jones.stages import HaarTests, Stages
from app.vision.learn.boosting import Boosting, boost

_LEVELS = 64
_DEVIATIONS_SPANNED = 5
_MOST_STUMPS = 200
_BATCH = 128
_BOOSTING = Boosting(depth=1, variant="discrete", rows_tried=2000)


class Goal(NamedTuple):
    hit_rate: float
    false_alarm_rate: float


def random_features(width: int, height: int, count: int, with_tilted: bool, random: np.random.Generator) -> HaarTests:
    """About `count` features, drawn evenly from all that fit the window. Their thresholds are 0."""
    rectangles, weights, tilts = [], [], []
    for pattern in PATTERNS.values():
        sizes = 1 + np.indices((width, height)).reshape(2, -1).T
        across, down = (sizes * (pattern.columns, pattern.rows)).T
        for tilted in (False, True)[: 1 + with_tilted]:
            extents = np.column_stack([across + down * tilted, down + across * tilted])
            places = (np.add((width, height), 1) - extents).clip(0)
            if not (counts := places.prod(axis=1)).any():
                continue
            drawn = random.choice(len(sizes), count // len(PATTERNS) // (1 + with_tilted), p=counts / counts.sum())
            origins = random.integers(places[drawn])
            origins[:, 0] += down[drawn] * tilted
            tilts.append(np.full(len(drawn), tilted))
            rectangles.append(pattern.rectangles(np.hstack([origins, sizes[drawn]]), tilts[-1]))
            weights.append(np.tile(pattern.weights, (len(drawn), 1)))
    return HaarTests(
        rectangles=np.concatenate(rectangles),
        weights=np.concatenate(weights),
        tilted=np.concatenate(tilts),
        thresholds=np.zeros(sum(map(len, tilts)), np.float32),
    )


def with_new_stage(
    earlier: Stages | None,
    positives: Uint8_3D,
    negatives: Uint8_3D,
    pool: HaarTests,
    goal: Goal,
    random: np.random.Generator,
) -> Stages:
    """The cascade with one more stage, fitted to windows that pass `earlier`."""
    sample = _responses(np.concatenate([each[:: 1 + len(each) // _BATCH] for each in (positives, negatives)]), pool)
    level_size = sample.std(axis=0).clip(1e-6) * (_DEVIATIONS_SPANNED / _LEVELS)
    lowest = sample.mean(axis=0) - level_size * (_LEVELS / 2)
    levels = [_levels(windows, pool, lowest, level_size) for windows in (positives, negatives)]
    stumps = []
    for stump, sums in islice(boost(levels[0], levels[1], _BOOSTING, random), _MOST_STUMPS):
        stumps.append(stump)
        threshold = np.quantile(sums[: len(positives)], 1 - goal.hit_rate, method="lower") - 1e-4
        if np.mean(sums[len(positives) :] >= threshold) <= goal.false_alarm_rate:
            break
    # Halfway to the next negative's sum rejects the same negatives, and spares unseen objects that fall just short.
    rejected = sums[len(positives) :][sums[len(positives) :] < threshold]
    threshold = (threshold + rejected.max()) / 2 if len(rejected) else threshold
    features, split_levels, votes = (np.array(column) for column in zip(*stumps, strict=True))
    chosen, split_levels = features[:, 0], split_levels[:, 0]
    splits = np.where(split_levels < _LEVELS - 1, lowest[chosen] + (split_levels + 1) * level_size[chosen], 1e9)
    stage = Stages(
        width=positives.shape[2],
        height=positives.shape[1],
        thresholds=np.array([threshold], np.float32),
        trees_per_stage=np.array([len(stumps)], np.int32),
        nodes_per_tree=np.ones(len(stumps), np.int32),
        children=np.zeros((len(stumps), 2), np.int32),
        votes=votes.astype(np.float32),
        tests=HaarTests(
            rectangles=pool.rectangles[chosen],
            weights=pool.weights[chosen],
            tilted=pool.tilted[chosen],
            thresholds=splits.astype(np.float32),
        ),
    )
    return earlier.followed_by(stage) if earlier else stage


def passing(stages: Stages, windows: Uint8_3D) -> Bool_1D:
    """Which windows pass a cascade of Haar stumps."""
    assert isinstance(stages.tests, HaarTests)
    votes = np.where(_responses(windows, stages.tests) < stages.tests.thresholds, *stages.votes.T)
    sums = np.add.reduceat(votes, stages.trees_per_stage.cumsum() - stages.trees_per_stage, axis=1)
    return np.asarray((sums >= stages.thresholds).all(axis=1) & has_contrast(windows))


def has_contrast(windows: Uint8_3D) -> Bool_1D:
    return np.asarray(_deviations(windows) > LEAST_DEVIATION)


def _deviations(windows: Uint8_3D) -> Array:
    return np.asarray(windows[:, 1:-1, 1:-1].std(axis=(1, 2), dtype=np.float32))


def _levels(windows: Uint8_3D, pool: HaarTests, lowest: Float32_1D, level_size: Float32_1D) -> Uint8_2D:
    levels = np.empty((len(windows), len(lowest)), np.uint8)

    def fill_batch(start: int) -> None:
        responses = _responses(windows[start : start + _BATCH], pool)
        levels[start : start + _BATCH] = ((responses - lowest) / level_size).clip(0, _LEVELS - 1)

    spread(fill_batch, range(0, len(windows), _BATCH))
    return levels


def _responses(windows: Uint8_3D, tests: HaarTests) -> Float32_2D:
    """Of shape (windows, features), normalised as the scanner does it."""
    count, height, width = windows.shape
    upright = integral(windows.reshape(-1, width), False)  # stacked, since rectangles don't see what is above them
    tables = np.stack([upright, tilted_integral(upright)], axis=1).ravel()
    (x, y), table = np.moveaxis(tests.outlines, -1, 0), tests.tilted[:, None]
    offsets = np.ascontiguousarray((2 * y + table) * (width + 1) + x, np.uint32)
    gains = 1 / (_deviations(windows).clip(LEAST_DEVIATION) * (width - 2) * (height - 2))
    responses = np.empty((count, len(offsets)), np.float32)
    _weigh_rectangles(tables, 2 * height * (width + 1), offsets, tests.weights, gains, responses)
    return responses


@kernel
def _weigh_rectangles(
    tables: Int32_1D, stride: int, offsets: Uint32_2D, weights: Float32_2D, gains: Float32_1D, responses: Float32_2D
) -> None:
    for window in range(len(responses)):
        own = tables[window * stride :]
        for feature in range(len(offsets)):
            response = np.float32(0)
            for part in range(3):
                top = own[offsets[feature, 4 * part]] - own[offsets[feature, 4 * part + 1]]
                bottom = own[offsets[feature, 4 * part + 2]] - own[offsets[feature, 4 * part + 3]]
                response += weights[feature, part] * np.float32(np.int32(top - bottom))
            responses[window, feature] = response * gains[window]
