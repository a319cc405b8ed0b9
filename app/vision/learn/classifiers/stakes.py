"""Reading the `priors` and `costs` options."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from app.vision.core.arrays import Float64_1D
from app.vision.core.errors import InputError
from app.vision.core.records import Record


class Cost(Record):
    """Of calling an example of the class `actual` by the name of the class `named`."""

    actual: int
    named: int
    cost: float


def read_priors(text: str | None, labels: Sequence[str]) -> Float64_1D:
    priors = np.ones(len(labels))
    for label, amount in _amounts("priors", text, "good:99,bad:1"):
        priors[_index("priors", label, labels)] = amount
    return priors / float(priors.sum())


def read_costs(text: str | None, labels: Sequence[str]) -> list[Cost]:
    costs = {}
    for mistake, amount in _amounts("costs", text, "bad>good:50"):
        actual, arrow, named = mistake.partition(">")
        if not arrow or actual.strip() == named.strip():
            raise InputError(f"`costs` has {mistake!r}; name two classes, the true one first, as in bad>good:50.")
        costs[_index("costs", actual, labels), _index("costs", named, labels)] = amount
    return [Cost(actual=actual, named=named, cost=cost) for (actual, named), cost in costs.items()]


def _amounts(option: str, text: str | None, example: str) -> Iterator[tuple[str, float]]:
    for entry in text.split(",") if text else ():
        name, _, number = entry.rpartition(":")
        try:
            amount = float(number)
        except ValueError:
            amount = math.nan
        if not 1e-9 <= amount <= 1e9:
            raise InputError(f"`{option}` has {entry!r}; give each a number from 1e-9 to 1e9, as in {example}.")
        yield name, amount


def _index(option: str, label: str, labels: Sequence[str]) -> int:
    if label.strip() not in labels:
        raise InputError(f"`{option}` names {label.strip()!r}, but the classes are: {', '.join(labels[:50])}.")
    return labels.index(label.strip())
