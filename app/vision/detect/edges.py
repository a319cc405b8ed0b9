"""Edges by the classic operators, as a picture or as chains."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, InstanceOf, computed_field

from app.vision.core.arrays import Float32_2D, Uint8_2D
from app.vision.core.edges import (
    PREWITT,
    SOBEL,
    Contrast,
    Edges,
    Slopes,
    automatic_contrast,
    link,
    ridges,
    smoothed_slopes,
)
from app.vision.core.options import Limit, Options
from app.vision.core.paths import Paths, Vertex
from app.vision.core.records import Record
from app.vision.core.results import Hidden, Raster, Score
from app.vision.core.table import Column, Table

_MOST_POINTS = 200_000
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class EdgeOptions(Options):
    operator: Literal["canny", "sobel", "prewitt", "laplace", "log"] = "canny"
    """`canny` follows weak edges that join strong ones; `laplace` and `log` mark the Laplacian's zero crossings."""
    sigma: float | None = Field(None, ge=0, le=20)
    """Blur in pixels; raise it to ignore detail. Default: 1 to 2 by size for `canny`, 2 for `log`, else none."""
    contrast: Contrast = None
    min_length: int = Field(10, ge=1, le=100_000)
    """Fewest pixels in a chain; raise it to drop scraps."""
    tolerance: float = Field(1, ge=0, le=100)
    """Pixels by which a chain's points may cut its corners; 0 lists every pixel."""
    limit: Limit = 100


class Chain(Record):
    points: list[Vertex]
    length: int
    """In edge pixels."""
    closed: bool
    score: Score
    """Its contrasts summed, as s / (s + 10,000): long, strong chains come first."""


class EdgeMap(Record):
    contrast: float
    """The threshold that was used."""
    edge_pixels: int
    mask: Annotated[Raster, Hidden]
    slopes: Annotated[InstanceOf[Slopes], Hidden]
    options: Annotated[EdgeOptions, Hidden]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def chains(self) -> Table[Chain]:
        """Runs of neighbouring edge pixels. A branch starts a new one. The list stops short of 200,000 points."""
        chains = link(self.mask.values, self.options.min_length)
        sums = chains.sums(self.slopes.contrasts_at(chains.points))
        best = (-sums).argsort(kind="stable")[: self.options.limit]
        chains = chains.chosen(best)
        gaps = chains.points[chains.starts[:-1]] - chains.points[chains.starts[1:] - 1]
        are_closed = (np.abs(gaps).max(axis=1) <= 1) & (chains.sizes > 3)
        points, starts = chains.simplified(self.options.tolerance, are_closed)
        count = starts.searchsorted(_MOST_POINTS, side="right") - 1
        columns: dict[str, Column] = {
            "points": Paths(points[: starts[count]], starts[: count + 1]).column(self.mask.origin),
            "length": chains.sizes[:count],
            "closed": are_closed[:count],
            "score": (sums / (sums + 10_000))[best[:count]],
        }
        return Table(Chain, columns)

    def strength(self) -> Raster:
        """Every pixel's contrast, before thinning and thresholds."""
        contrasts = cv2.convertScaleAbs(_lengths(self.slopes), alpha=1 / self.slopes.gain)
        return Raster(values=contrasts, origin=self.mask.origin)


def detect_edges(image: Uint8_2D, options: EdgeOptions) -> EdgeMap:
    """Find edges, and link them into chains.

    After Canny (1986), Sobel, Prewitt, and Marr and Hildreth ("Theory of edge detection", 1980). Sobel's and Prewitt's
    edges are thinned as Canny's are, and zero crossings count only where the gradient reaches `contrast`.
    """
    usual_sigma_px = {"canny": min(max(max(image.shape) / 2000, 1), 2), "log": 2}.get(options.operator, 0)
    edges = _edges(image, usual_sigma_px if options.sigma is None else options.sigma, options)
    return EdgeMap(
        contrast=round(edges.contrast, 2),
        edge_pixels=cv2.countNonZero(edges.mask),
        mask=Raster(values=edges.mask),
        slopes=edges.slopes,
        options=options,
    )


def _edges(image: Uint8_2D, sigma_px: float, options: EdgeOptions) -> Edges:
    slopes = smoothed_slopes(image, sigma_px, PREWITT if options.operator == "prewitt" else SOBEL)
    contrast = options.contrast or automatic_contrast(image, slopes, sigma_px)
    if options.operator in ("laplace", "log"):
        is_steep = _lengths(slopes) >= contrast * slopes.gain
        return Edges(_zero_crossings(image, sigma_px) * is_steep, slopes, contrast)
    return ridges(slopes, contrast, weak_share=0.5 if options.operator == "canny" else 1)


def _lengths(slopes: Slopes) -> Float32_2D:
    return cv2.magnitude(slopes.dx.astype(np.float32), slopes.dy.astype(np.float32))


def _zero_crossings(image: Uint8_2D, sigma_px: float) -> Uint8_2D:
    """255 on the dark side of each."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma_px) if sigma_px else image
    is_light_side = (cv2.Laplacian(smooth, cv2.CV_32F) < 0).view(np.uint8)
    return np.asarray((cv2.dilate(is_light_side, _CROSS) - is_light_side) * 255)
