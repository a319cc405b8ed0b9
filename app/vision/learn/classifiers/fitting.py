"""Fitting any rule, and calibrating it by cross-validation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from app.vision.core.arrays import Array, Int64_1D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.learn.classifiers import svm
from app.vision.learn.classifiers.calibration import Fence, fit_sharpness
from app.vision.learn.classifiers.classifier import AnyRule, VectorClassifier
from app.vision.learn.classifiers.curves import fit_manifold, fit_principal_curves
from app.vision.learn.classifiers.distances import fit_bayes, fit_min_distance, fit_nearest
from app.vision.learn.classifiers.linear import fit_linear
from app.vision.learn.classifiers.local_pca import fit_local_pca
from app.vision.learn.classifiers.mlp import fit_mlp
from app.vision.learn.classifiers.rule import RuleName, RuleOptions, Samples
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
_FOLDS, _ENOUGH_HELD_OUT = 5, 1000
_SVM_MUST_LOSE_UNDER = 0.9  # of the linear rule's loss, since it keeps its examples and so is larger and slower


class Fitted(NamedTuple):
    classifier: VectorClassifier
    quality: dict[str, JsonValue]
    """For the card. It is empty if no class had an example to spare."""


def check_labels(labels: Sequence[str], options: RuleOptions) -> list[str]:
    """The classes, in order. Call it before making the vectors, so that a mistake is refused at once."""
    names = sorted(set(labels))
    if len(names) < 2:
        found = f"only {names[0]!r}" if names else "none"
        raise InputError(f"A classifier needs at least two classes with images, but the dataset has {found}; add one.")
    read_priors(options.priors, names)
    read_costs(options.costs, names)
    return names


def fit_classifier(vectors: Array, labels: Sequence[str], options: RuleOptions) -> Fitted:
    """From a row and a label for each example. Distances count, so put features of different units on one scale."""
    names = check_labels(labels, options)
    index_of = {name: index for index, name in enumerate(names)}
    samples = Samples(np.ascontiguousarray(vectors, np.float32), np.array([index_of[label] for label in labels]))
    if not np.ptp(samples.vectors, axis=0).any():
        raise InputError("These features are the same for every example; choose others, or check the images.")
    folds = _folds(samples)
    owners = samples.classes[np.concatenate(folds)] if folds else samples.classes

    evidence = {name: _held_out_evidence(_FITS[name], samples, folds, options) for name in _rules(samples, options)}
    sharpness = {name: fit_sharpness(evidence[name], owners) for name in evidence}
    best = min(evidence, key=lambda name: sharpness[name][1] / (_SVM_MUST_LOSE_UNDER if name == "svm" else 1))
    nearness = _held_out_evidence(fit_min_distance, samples, folds, options)
    if folds:
        nearness *= _shortening(samples, folds)
    classifier = VectorClassifier(
        labels=names,
        rule=_FITS[best](samples, options),
        centres=fit_min_distance(samples, options),
        sharpness=sharpness[best][0],
        evidence_fence=Fence.around(evidence[best], owners, options.null_rate / 3),
        distance_fence=Fence.around(nearness, owners, options.null_rate * 2 / 3),
        priors=read_priors(options.priors, names),
        costs=read_costs(options.costs, names),
        threshold=0,
    )

    scores = classifier.calibrated(evidence[best], nearness)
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
    return ["linear", "svm"] if len(samples.classes) <= svm.MOST_SAMPLES else ["linear"]


def _folds(samples: Samples) -> list[Int64_1D]:
    """The rows to hold out in turn: every fifth of each class that can spare one, until there are enough.

    Classes give up theirs together, since one that alone was short of examples would lose to the rest.
    """
    spare = [np.flatnonzero(samples.classes == index) for index in np.flatnonzero(samples.counts > 1)]
    turns = range(min(_FOLDS, max(map(len, spare), default=0)))
    folds = [np.concatenate([rows[turn::_FOLDS] for rows in spare]) for turn in turns]
    return folds[: -(-_ENOUGH_HELD_OUT // len(folds[0]))] if folds else []


def _shortening(samples: Samples, folds: list[Int64_1D]) -> Array:
    """How much nearer each class's mean will be, made of all its examples, than it was to those held out.

    A new example's squared distance from the mean of n others is 1 + 1/n times the class's variance.
    """
    counts = samples.counts
    kept = np.stack([counts - np.bincount(samples.classes[rows], minlength=len(counts)) for rows in folds])
    return np.repeat(np.sqrt((1 + 1 / counts) / (1 + 1 / kept)), [len(rows) for rows in folds], axis=0)


def _held_out_evidence(fit: Fit, samples: Samples, folds: list[Int64_1D], options: RuleOptions) -> Array:
    """With one example a class nothing can be held out, and the examples themselves must do."""

    def evidence(rows: Int64_1D) -> Array:
        rest = Samples(np.delete(samples.vectors, rows, axis=0), np.delete(samples.classes, rows))
        return fit(rest, options).evidence(samples.vectors[rows])

    return np.vstack(spread(evidence, folds)) if folds else fit(samples, options).evidence(samples.vectors)
