"""Fitting any rule, and calibrating it by cross-validation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from app.vision.core.arrays import Array, Float32_2D, Int64_1D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError, LimitError
from app.vision.learn.classifiers import svm
from app.vision.learn.classifiers.calibration import Fence, fit_sharpness
from app.vision.learn.classifiers.classifier import AnyRule, Readings, VectorClassifier
from app.vision.learn.classifiers.curves import fit_manifold, fit_principal_curves
from app.vision.learn.classifiers.distances import MinDistance, fit_bayes, fit_min_distance, fit_nearest
from app.vision.learn.classifiers.linear import Linear, fit_contrast, fit_linear
from app.vision.learn.classifiers.local_pca import fit_local_pca
from app.vision.learn.classifiers.mlp import fit_mlp
from app.vision.learn.classifiers.rule import RuleName, RuleOptions, Samples, members
from app.vision.learn.classifiers.stakes import read_costs, read_priors

Fit = Callable[[Samples, RuleOptions], AnyRule]

_FITS: dict[RuleName, Fit] = {
    "nearest": fit_nearest,
    "min-distance": fit_min_distance,
    "bayes": fit_bayes,
    "linear": fit_linear,
    "svm": svm.fit_svm,
    "mlp": fit_mlp,
    "manifold": fit_manifold,
    "local-pca": fit_local_pca,
    "principal-curve": fit_principal_curves,
}
_FOLDS, _ENOUGH_HELD_OUT, _MOST_HELD_OUT, _READ_AT_ONCE = 5, 600, 2000, 200
_MOST_EXAMPLES_BY_CLASSES = 50_000_000
_MOST_SVM_EXAMPLES_TRIED, _MOST_SVM_VALUES_TRIED = 4000, 4_000_000  # beyond them, it is too slow to be chosen unasked
_SVM_MUST_LOSE_UNDER = 0.9  # of the linear rule's loss, since it keeps its examples and so is larger and slower


class Fitted(NamedTuple):
    classifier: VectorClassifier
    quality: dict[str, JsonValue]
    """For the card. It is empty if no class had an example to spare."""


class _Trial(NamedTuple):
    owners: Int64_1D
    readings: dict[RuleName, Readings]


def check_labels(labels: Sequence[str], options: RuleOptions) -> list[str]:
    """The classes, in order. Call it before making the vectors, so that a mistake is refused at once."""
    names = sorted(set(labels))
    if len(names) < 2:
        found = f"only {names[0]!r}" if names else "none"
        raise InputError(f"A classifier needs at least two classes with images, but the dataset has {found}; add one.")
    if len(labels) * len(names) > _MOST_EXAMPLES_BY_CLASSES:
        raise LimitError(
            f"{len(labels):,} images times {len(names):,} classes is over the limit of {_MOST_EXAMPLES_BY_CLASSES:,}; "
            "send fewer, or use train/gallery to tell many particular things apart."
        )
    if options.classifier == "svm" and len(labels) > svm.MOST_SAMPLES:
        raise LimitError(f"`svm` takes up to {svm.MOST_SAMPLES:,} examples, not {len(labels):,}; choose `linear`.")
    read_priors(options.priors, names)
    read_costs(options.costs, names)
    return names


def fit_classifier(
    vectors: Array, labels: Sequence[str], options: RuleOptions, backgrounds: Float32_2D | None = None
) -> Fitted:
    """From a row and a label for each example. Distances count, so put features of different units on one scale.

    `backgrounds` are vectors of things in general, which help to turn strangers away.
    """
    names = check_labels(labels, options)
    index_of = {name: index for index, name in enumerate(names)}
    samples = Samples(np.ascontiguousarray(vectors, np.float32), np.array([index_of[label] for label in labels]))
    if not np.ptp(samples.vectors, axis=0).any():
        raise InputError("These features are the same for every example; choose others, or check the images.")
    folds, rules = _folds(samples), _rules(samples, options)
    # With one example a class nothing can be held out, and the examples themselves must do.
    trials = spread(lambda rows: _trial(samples, rows, rules, options, backgrounds), folds or [np.arange(0)])
    owners = np.concatenate([trial.owners for trial in trials])
    tried = {name: Readings(*map(np.vstack, zip(*(t.readings[name] for t in trials), strict=True))) for name in rules}
    sharpness = {name: fit_sharpness(tried[name].evidence, owners) for name in rules}
    best = min(rules, key=lambda name: sharpness[name][1] / (_SVM_MUST_LOSE_UNDER if name == "svm" else 1))
    centres, contrast = _guards(samples, options, backgrounds)
    likeness_share = 0.9 if contrast else 1 / 3  # of `null_rate`; the better guard has more to spend
    classifier = VectorClassifier(
        labels=names,
        rule=_FITS[best](samples, options),
        centres=centres,
        contrast=contrast,
        sharpness=sharpness[best][0],
        evidence_fence=Fence.around(tried[best].likeness, owners, options.null_rate * likeness_share),
        distance_fence=Fence.around(tried[best].nearness, owners, options.null_rate * (1 - likeness_share)),
        priors=read_priors(options.priors, names),
        costs=read_costs(options.costs, names),
        threshold=0,
    )

    scores = classifier.calibrated(tried[best])
    threshold = float(np.quantile(scores.max(axis=1), options.null_rate).clip(0.1 / len(names), 0.5))
    quality: dict[str, JsonValue] = {
        "accuracy": float(np.mean(scores.argmax(axis=1) == owners)),
        "null_rate": float(np.mean(scores.max(axis=1) < threshold)),
        "held_out": len(scores),
    }
    return Fitted(classifier.model_copy(update={"threshold": threshold}), quality if folds else {})


def _rules(samples: Samples, options: RuleOptions) -> list[RuleName]:
    if options.classifier != "auto":
        return [options.classifier]
    is_small = len(samples.vectors) <= _MOST_SVM_EXAMPLES_TRIED and samples.vectors.size <= _MOST_SVM_VALUES_TRIED
    return ["linear", "svm"] if is_small else ["linear"]


def _folds(samples: Samples) -> list[Int64_1D]:
    """The rows to hold out in turn: every fifth of each class that can spare one, until there are enough.

    Classes give up theirs together, since one that alone was short of examples would lose to the rest.
    """
    spare = [rows for rows in members(samples.classes) if len(rows) > 1]
    turns = range(min(_FOLDS, max(map(len, spare), default=0)))
    folds = [np.concatenate([rows[turn::_FOLDS] for rows in spare]) for turn in turns]
    return folds[: -(-_ENOUGH_HELD_OUT // len(folds[0]))] if folds else []


def _guards(
    samples: Samples, options: RuleOptions, backgrounds: Float32_2D | None
) -> tuple[MinDistance, Linear | None]:
    centres = fit_min_distance(samples, options)
    return centres, None if backgrounds is None else fit_contrast(centres.means, samples.counts, backgrounds)


def _trial(
    samples: Samples, held_out: Int64_1D, rules: list[RuleName], options: RuleOptions, backgrounds: Float32_2D | None
) -> _Trial:
    """Fit without some rows, and read those."""
    rest = Samples(np.delete(samples.vectors, held_out, axis=0), np.delete(samples.classes, held_out))
    rows = held_out[:: -(-len(held_out) // _MOST_HELD_OUT)] if len(held_out) else np.arange(len(samples.classes))
    vectors, (centres, contrast) = samples.vectors[rows], _guards(rest, options, backgrounds)
    # A class's mean will be nearer once it is made of all its examples: a new example's squared distance from the mean
    # of n others is 1 + 1/n times the class's variance.
    shortening = np.sqrt((1 + 1 / samples.counts) / (1 + 1 / rest.counts))

    def readings(rule: AnyRule) -> Readings:
        batches = np.array_split(vectors, -(-len(vectors) // _READ_AT_ONCE))
        read = Readings.of(vectors, np.vstack([rule.evidence(batch) for batch in batches]), contrast, centres)
        return read._replace(nearness=read.nearness * shortening)

    return _Trial(samples.classes[rows], {name: readings(_FITS[name](rest, options)) for name in rules})
