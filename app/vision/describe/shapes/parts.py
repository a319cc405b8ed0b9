"""Cutting an outline into simple parts, and naming their types.

Parts meet at concave corners (Hoffman and Richards, "Parts of recognition", 1984), and the cut from each corner is the
shortest (Singh, Seyranian and Hoffman, "Parsing silhouettes: the short-cut rule", 1999). We depart from them by making
every cut that is nearly the shortest, so that a symmetric shape splits the same way each time.
"""

import math
from typing import Literal, NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float64_2D, Int64_1D

PartType = Literal["circle", "ellipse", "square", "rectangle", "triangle", "other"]

POINTS = 256
"""An outline is given as this many points, at equal steps and clockwise."""

_SPAN_POINTS, _SPAN_PX = 4, 3.5
_LEAST_TURN_DEG, _MOST_NOTCHES = 35, 16
_CONE_DEG = 65
_TO_PLAIN_BORDER, _NEARLY_AS_SHORT = 2.5, 1.2
_LEAST_SHARE = 0.015
_ROUND_ASPECT = 1.2


class Piece(NamedTuple):
    type: PartType
    polygon: Array
    area: float
    centroid: tuple[float, float]
    aspect: float


def split(points: Float64_2D) -> tuple[list[Piece], set[tuple[int, int]]]:
    """The parts, largest first, and the pairs of them that touch, lower number first."""
    polygon = points.astype(np.float32)
    least_area, loops, made = _LEAST_SHARE * cv2.contourArea(polygon) + 1, [np.arange(POINTS)], []
    for cut in _cuts(points):
        for position, loop in enumerate(loops):
            if len(ends := np.flatnonzero((loop == cut[0]) | (loop == cut[1]))) == 2:
                halves = [loop[ends[0] : ends[1] + 1], np.concatenate([loop[ends[1] :], loop[: ends[0] + 1]])]
                if min(cv2.contourArea(polygon[half]) for half in halves) >= least_area:
                    loops[position : position + 1] = halves
                    made.append(set(cut))
                break
    loops.sort(key=lambda loop: -cv2.contourArea(polygon[loop]))
    members = [set(loop.tolist()) for loop in loops]
    sides = [[number for number, member in enumerate(members) if cut <= member] for cut in made]
    return [_piece(polygon[loop]) for loop in loops], {(pair[0], pair[-1]) for pair in sides}


def _cuts(points: Float64_2D) -> list[tuple[int, int]]:
    """Pairs of points, the shortest cut first."""
    places = points @ (1, 1j)
    step_px = np.abs(places - np.roll(places, 1)).mean()
    span = min(max(_SPAN_POINTS, round(_SPAN_PX / max(step_px, 1e-3))), POINTS // 4)
    arriving, leaving = places - np.roll(places, span), np.roll(places, -span) - places
    notches = _notches(np.degrees(np.angle(arriving * leaving.conj())), span)
    weights = np.full(POINTS, _TO_PLAIN_BORDER)
    weights[notches] = 1
    cuts: dict[tuple[int, int], float] = {}
    for notch in notches.tolist():
        chords, inward = places - places[notch], arriving[notch] - leaving[notch]
        is_ahead = np.abs(np.angle(chords * inward.conjugate())) < math.radians(_CONE_DEG)
        costs = np.where(is_ahead & _is_in_sight(chords, notch), np.abs(chords) * weights, np.inf)
        for _ in range(2):
            end = int(costs.argmin())
            if costs[end] < np.inf:
                cuts[min(notch, end), max(notch, end)] = costs[end]
                is_alike = np.abs(np.angle(chords * chords[end].conjugate())) < math.radians(_CONE_DEG)
                costs[is_alike | (costs > _NEARLY_AS_SHORT * costs[end])] = np.inf
    return sorted(cuts, key=cuts.__getitem__)


def _notches(turns_deg: Array, span: int) -> Int64_1D:
    """The sharpest points of the concave corners."""
    near = np.arange(POINTS)[:, None] + np.arange(-span, span + 1)
    is_sharpest = turns_deg.take(near, mode="wrap").argmax(axis=1) == span
    notches = np.flatnonzero(is_sharpest & (turns_deg > _LEAST_TURN_DEG))
    return notches[np.argsort(-turns_deg[notches], kind="stable")[:_MOST_NOTCHES]]


def _is_in_sight(chords: Array, origin: int) -> Array:
    """Whether the way to each point is nearly free: no point of the outline stands well before it, on its bearing."""
    bearings = (np.angle(chords) * (12 / np.pi) % 24).astype(int) % 24
    lengths, nearest = np.abs(chords), np.full(24, np.inf)
    lengths[(origin + np.arange(-2, 3)) % POINTS] = np.inf
    np.minimum.at(nearest, bearings, lengths)
    return np.asarray(lengths < 1.5 * nearest[bearings])


def _piece(polygon: Array) -> Piece:
    moments, hull = cv2.moments(polygon), cv2.convexHull(polygon)
    area, (centre, sides, _) = moments["m00"], cv2.minAreaRect(hull)
    aspect = (max(sides) + 1) / (min(sides) + 1)
    if area < 4:
        return Piece("other", polygon, area, (centre[0], centre[1]), aspect)
    # No shape of its area has less inertia than an ellipse, however it is stretched.
    ellipticity = area**4 / (16 * math.pi**2 * max(moments["mu20"] * moments["mu02"] - moments["mu11"] ** 2, 1e-9))
    kind: PartType = "other"
    if area > 0.87 * sides[0] * sides[1]:
        kind = "square" if aspect < _ROUND_ASPECT else "rectangle"
    elif ellipticity > 0.965:
        kind = "circle" if aspect < _ROUND_ASPECT else "ellipse"
    elif area > 0.85 * cv2.minEnclosingTriangle(cv2.approxPolyDP(hull, 0.005 * max(sides), closed=True))[0]:
        kind = "triangle"
    return Piece(kind, polygon, area, (moments["m10"] / area, moments["m01"] / area), aspect)
