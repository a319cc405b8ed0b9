"""Choosing yes-or-no features by their mutual information with a class (Ullman, Vidal-Naquet and Sali 2002).

Information is in bits, with both classes counted as equally likely.
"""

import numpy as np

from app.vision.core.arrays import Array, Bool_2D, Float64_1D, Int64_1D

_LEVELS = 200


def information(positives: Array, negatives: Array) -> Array:
    """Between an outcome and the class, from each class's shares of the outcomes along the first axis."""
    either = (positives + negatives) / 2
    return np.asarray(_entropy(either) - (_entropy(positives) + _entropy(negatives)) / 2)


def best_threshold(positives: Array, negatives: Array) -> tuple[float, float]:
    """The level from -1 to 1 that positives' values reach more often, with the most information; and that much."""
    reaching = np.array([_shares_reaching(values) for values in (positives, negatives)])
    bits = information(*np.stack([reaching, 1 - reaching], axis=1)) * (reaching[0] > reaching[1])
    best = np.flatnonzero(bits == bits.max())
    return 2 * float(best[len(best) // 2]) / _LEVELS - 1, float(bits.max())  # the middle of a gap is the safest


def select_max_min(positives: Bool_2D, negatives: Bool_2D, count: int) -> Int64_1D:
    """Up to `count` features, which are rows, in the order chosen.

    The next is the one that adds most to whichever chosen feature it adds least to.
    """
    present = [samples.astype(np.float32) for samples in (positives, negatives)]
    shares = [samples.mean(axis=1, dtype=np.float64) for samples in present]
    alone = information(*(np.stack([share, 1 - share]) for share in shares))
    least_added = alone
    chosen: list[int] = []
    for _ in range(count):
        best = int(least_added.argmax())
        if least_added[best] < 1e-6 and chosen:
            break
        chosen.append(best)
        pairs = []
        for samples, share in zip(present, shares, strict=True):
            both = (samples @ samples[best]).astype(np.float64) / samples.shape[1]
            pairs.append(np.stack([both, share - both, share[best] - both, 1 - share - share[best] + both]))
        least_added = np.minimum(least_added, information(*pairs) - alone[best])
    return np.array(chosen)


def log_likelihood_ratios(positives: Bool_2D, negatives: Bool_2D) -> tuple[Float64_1D, Float64_1D]:
    """For each feature, the evidence for the class if it is present, and if it is absent. Laplace's rule smooths."""
    given_class, given_other = (
        (samples.sum(axis=1) + 1) / (samples.shape[1] + 2) for samples in (positives, negatives)
    )
    return np.log(given_class / given_other), np.log((1 - given_class) / (1 - given_other))


def _shares_reaching(values: Array) -> Array:
    levels = ((values + 1) * (_LEVELS / 2)).astype(np.int64).clip(0, _LEVELS - 1)
    return np.asarray(np.bincount(levels, minlength=_LEVELS)[::-1].cumsum()[::-1] / len(values))


def _entropy(shares: Array) -> Array:
    return np.asarray(-(shares * np.log2(np.maximum(shares, 1e-12))).sum(axis=0))
