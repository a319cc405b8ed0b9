"""How unlike two arrangements of parts are.

An edit distance between their graphs, approximated by pairing the parts first (Riesen and Bunke, "Approximate graph
edit distance computation by means of bipartite graph matching", 2009).
"""

from typing import NamedTuple, get_args

import numpy as np

from app.vision.core.arrays import Array, Float64_2D
from app.vision.describe.shapes.parts import PartType, split
from app.vision.describe.shapes.structure import RelationName, relations

_FAMILIES = {"circle": "ellipse", "square": "rectangle"}
_TYPES, _RELATIONS = get_args(PartType), get_args(RelationName)
_MISSING, _OTHER_TYPE, _OTHER_ASPECT, _OTHER_SHARE, _OTHER_RELATION = 0.6, 0.4, 0.15, 0.3, 0.4


class Graph(NamedTuple):
    types: Array
    log_aspects: Array
    shares: Array
    places: Array
    """x + iy, from the middle of the shape and in units of its size."""
    links: Array
    """Whether each part has each relation to each other part."""

    @classmethod
    def of(cls, outline: Float64_2D) -> "Graph":
        pieces, touching = split(outline)
        areas = np.array([piece.area + 1e-6 for piece in pieces])
        places = np.array([complex(*piece.centroid) for piece in pieces])
        links = np.zeros((len(pieces), len(pieces), len(_RELATIONS)), bool)
        for one, name, other in relations(pieces, touching):
            links[one, other, _RELATIONS.index(name)] = True
        return cls(
            np.array([_TYPES.index(_FAMILIES.get(piece.type, piece.type)) for piece in pieces]),
            np.log([piece.aspect for piece in pieces]),
            areas / areas.sum(),
            (places - np.average(places, weights=areas)) / np.sqrt(areas.sum()),
            links,
        )

    def distance(self, other: "Graph") -> float:
        from scipy.optimize import linear_sum_assignment  # slow to import

        costs = (
            _OTHER_TYPE * np.not_equal.outer(self.types, other.types)
            + _OTHER_ASPECT * np.abs(np.subtract.outer(self.log_aspects, other.log_aspects))
            + _OTHER_SHARE * np.abs(np.subtract.outer(self.shares, other.shares))
        )
        ours, theirs = linear_sum_assignment(costs + 0.3 * np.abs(np.subtract.outer(self.places, other.places)))
        parts = max(costs.shape)
        differing = (self.links[ours][:, ours] != other.links[theirs][:, theirs]).any(axis=2)
        rearranged = differing.sum() / max(len(ours) - 1, 1)
        return float(
            (costs[ours, theirs].sum() + _MISSING * (parts - len(ours)) + _OTHER_RELATION * rearranged) / parts
        )
