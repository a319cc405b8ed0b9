"""Cutting an outline into simple parts.

Parts meet at concave corners (Hoffman and Richards, "Parts of recognition", 1984), and the cut from each corner is the
shortest (Singh, Seyranian and Hoffman, "Parsing silhouettes: the short-cut rule", 1999). We depart from them by making
every cut that is nearly the shortest, so that a symmetric shape splits the same way each time.
"""

import math
from typing import Any

import numpy as np

from app.vision.core.arrays import Array, Bool_1D, Bool_2D, Float64_1D, Float64_2D, Int64_2D
from app.vision.core.kernel import borrowing, kernel

_SPAN_POINTS, _SPAN_PX = 4, 3.5
_LEAST_TURN, _MOST_NOTCHES = math.radians(35), 16
_CONE_COSINE = math.cos(math.radians(65))
_TO_PLAIN_BORDER, _NEARLY_AS_SHORT = 2.5, 1.2
_BEARINGS = 24
_LEAST_SHARE = 0.015


def cut_up(points: Float64_2D) -> tuple[Bool_2D, list[list[int]]]:
    """For each part, which of the outline's points go round it; and the two points of each cut that was made."""
    ends, costs = np.empty((2 * _MOST_NOTCHES, 2), np.int64), np.full(2 * _MOST_NOTCHES, np.inf)
    _propose_cuts(points, ends, costs)
    ends = ends[costs.argsort(kind="stable")[: np.count_nonzero(costs < np.inf)]]
    parts = np.ones((len(ends) + 1, len(points)), np.bool)
    made = _make_cuts(points, ends, parts)
    return parts[: made + 1], ends[:made].tolist()


@kernel
def _propose_cuts(points: Float64_2D, ends: Int64_2D, costs: Float64_1D) -> None:
    """Up to two from each notch, in unlike directions. One to another notch counts as shorter."""
    places, count, length_px = points.view(np.complex128).ravel(), len(points), 0.0
    for point in range(count):
        length_px += _length(places[point] - places[point - 1])
    span = min(max(_SPAN_POINTS, round(_SPAN_PX / max(length_px / count, 1e-3))), count // 4)
    notches = np.empty(_MOST_NOTCHES, np.int64)
    notches = notches[: _find_notches(places, span, np.empty(count), notches)]
    weights, prices = np.full(count, _TO_PLAIN_BORDER), np.empty(count)
    for notch in notches:
        weights[notch] = 1
    bearings, nearest = np.empty(count, np.int64), np.empty(_BEARINGS)

    for number, notch in enumerate(notches):
        origin = places[notch]
        inward = 2 * origin - places[notch - span] - places[notch + span - count]
        nearest.fill(np.inf)
        for point in range(count):
            chord, is_beside = places[point] - origin, min(abs(point - notch), count - abs(point - notch)) <= 2
            bearings[point] = int(math.atan2(chord.imag, chord.real) * (_BEARINGS / math.tau) + _BEARINGS) % _BEARINGS
            prices[point] = np.inf if is_beside else _length(chord)
            nearest[bearings[point]] = min(nearest[bearings[point]], prices[point])
        for point in range(count):  # it is in sight if no point stands well before it, on its bearing
            is_open = prices[point] < 1.5 * nearest[bearings[point]] and _is_alike(places[point] - origin, inward)
            prices[point] = prices[point] * weights[point] if is_open else np.inf

        for cut in range(2 * number, 2 * number + 2):
            end = 0
            for point in range(count):
                end = point if prices[point] < prices[end] else end
            ends[cut, 0], ends[cut, 1], costs[cut] = min(notch, end), max(notch, end), prices[end]
            for point in range(count):
                if prices[point] > _NEARLY_AS_SHORT * costs[cut] or _is_alike(
                    places[point] - origin, places[end] - origin
                ):
                    prices[point] = np.inf


@borrowing
def _length(chord: Any) -> float:
    return math.sqrt(chord.real**2 + chord.imag**2)


@borrowing
def _is_alike(first: Any, second: Any) -> bool:
    """Of two directions."""
    return bool((first * second.conjugate()).real >= _CONE_COSINE * _length(first) * _length(second))


@borrowing
def _find_notches(places: Array, span: int, turns: Array, notches: Array) -> int:
    """The sharpest points of the concave corners, sharpest first. Gives their number."""
    count, found = len(places), 0
    for point in range(count):
        turn = (places[point] - places[point - span]) * (places[point + span - count] - places[point]).conjugate()
        turns[point] = math.atan2(turn.imag, turn.real)
    for point in range(count):
        is_notch = turns[point] > _LEAST_TURN
        for step in range(1, span + 1 if is_notch else 0):
            is_notch &= turns[point - step] < turns[point] >= turns[point + step - count]
        if is_notch and (found < len(notches) or turns[point] > turns[notches[-1]]):
            found = min(found + 1, len(notches))
            place = found - 1
            while place and turns[notches[place - 1]] < turns[point]:
                notches[place], place = notches[place - 1], place - 1
            notches[place] = point
    return found


@kernel
def _make_cuts(points: Float64_2D, ends: Int64_2D, parts: Bool_2D) -> int:
    """Make each that crosses no earlier one and leaves no crumb. Move those to the front, and give their number."""
    least_area, made = _LEAST_SHARE * _area(points, parts[0]) + 1, 0
    outer = np.empty(len(points), np.bool_)
    for cut in range(len(ends)):
        first, last, inner = ends[cut, 0], ends[cut, 1], parts[made + 1]
        for part in range(made + 1):
            if parts[part, first] and parts[part, last]:
                for point in range(len(points)):
                    inner[point] = parts[part, point] & (first <= point <= last)
                    outer[point] = parts[part, point] & (not first < point < last)
                if min(_area(points, inner), _area(points, outer)) >= least_area:
                    for point in range(len(points)):
                        parts[part, point] = outer[point]
                    ends[made, 0], ends[made, 1] = first, last
                    made += 1
                break
    return made


@borrowing
def _area(points: Float64_2D, is_used: Bool_1D) -> float:
    twice, before = 0.0, len(points) - 1
    while not is_used[before]:
        before -= 1
    for point in range(len(points)):
        if is_used[point]:
            twice += points[before, 0] * points[point, 1] - points[before, 1] * points[point, 0]
            before = point
    return abs(twice) / 2
