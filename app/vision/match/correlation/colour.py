"""Colour in template matching: which single plane to search, and how much a difference in colour costs."""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_2D, Int64_1D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.kernel import kernel
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, X, Y

_LUMA = np.array([0.299, 0.587, 0.114])
_TO_CHROMA = np.array([[-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)  # JPEG's Cb and Cr
_PROBES_ACROSS, _CELLS_ACROSS = 32, 8
_LEAST_GAIN, _MOST_GAIN = 0.8, 1.25  # dimmer or brighter light weakens or strengthens every colour
_NOISE, _MOST_COST = 4, 0.6


def distance_from(colour: tuple[float, ...], image: Pixels) -> Uint8_2D:
    """For each pixel, the difference in whichever channel differs most."""
    channels = [cv2.absdiff(plane, np.array([level])) for plane, level in zip(cv2.split(image), colour, strict=True)]
    return np.asarray(np.maximum.reduce(channels), np.uint8)


class Colours:
    """An RGB template's colours, at a lattice of probes."""

    def __init__(self, pixels: Uint8_3D, shown: Uint8_2D | None) -> None:
        height, width = pixels.shape[:2]
        if shown is None:
            ys, xs = (_spaced(side, _PROBES_ACROSS) for side in (height, width))
            ys, xs = ys.repeat(len(xs)), np.tile(xs, len(ys))
        else:
            ys, xs = np.nonzero(shown)
            chosen = _spaced(len(xs), _PROBES_ACROSS**2)
            ys, xs = ys[chosen], xs[chosen]
        self._rgb = pixels[ys, xs].astype(np.float32)
        cells = ys * _CELLS_ACROSS // height * _CELLS_ACROSS + xs * _CELLS_ACROSS // width
        columns = [xs - (width - 1) / 2, ys - (height - 1) / 2, cells, self._rgb @ _TO_CHROMA.T]
        self._probes = np.column_stack(columns).astype(np.float32)

    def hidden_contrast(self) -> Float64_2D | None:
        """If brightness shows little of the pattern, as with red on green: the `cv2.transform` that shows most."""
        centred = self._rgb - self._rgb.mean(axis=0)
        scatter = centred.T @ centred
        if 3 * _LUMA @ scatter @ _LUMA >= 0.05 * scatter.trace():
            return None
        axis = np.linalg.eigh(scatter)[1][:, -1]
        axis /= np.abs(axis).sum()
        return np.append(axis, -255 * axis[axis < 0].sum())[None]

    def lower_scores(self, image: Uint8_3D, poses: Float64_2D) -> None:
        """By the difference in chroma, averaged over each of 8×8 cells so that noise and dither cancel."""
        _lower_scores(np.require(image, requirements=["C", "W"]), self._probes, poses)


def _spaced(length: int, most: int) -> Int64_1D:
    count = min(length, most)
    return np.arange(length // 2, count * length, length) // count


@kernel
def _lower_scores(image: Uint8_3D, probes: Float32_2D, poses: Float64_2D) -> None:
    for pose in poses:
        cos, sin = pose[SCALE] * math.cos(pose[ANGLE]), pose[SCALE] * math.sin(pose[ANGLE])
        counts, wanted, found = (
            np.zeros(_CELLS_ACROSS**2),
            np.zeros((_CELLS_ACROSS**2, 2)),
            np.zeros((_CELLS_ACROSS**2, 2)),
        )
        for probe in range(len(probes)):
            u, v, cell = probes[probe, 0], probes[probe, 1], int(probes[probe, 2])
            x, y = round(pose[X] + cos * u + sin * v), round(pose[Y] - sin * u + cos * v)
            if 0 <= x < image.shape[1] and 0 <= y < image.shape[0]:
                counts[cell] += 1
                for axis in range(2):
                    wanted[cell, axis] += probes[probe, 3 + axis]
                    for channel in range(3):
                        found[cell, axis] += _TO_CHROMA[axis, channel] * image[y, x, channel]
        count = wanted_energy = found_energy = joint = 1e-9
        for cell in range(len(counts)):
            count += counts[cell]
            for axis in range(2 if counts[cell] else 0):
                wanted_energy += wanted[cell, axis] ** 2 / counts[cell]
                found_energy += found[cell, axis] ** 2 / counts[cell]
                joint += wanted[cell, axis] * found[cell, axis] / counts[cell]
        gain = min(max(joint / wanted_energy, _LEAST_GAIN), _MOST_GAIN)
        difference = math.sqrt(max(found_energy - 2 * gain * joint + gain**2 * wanted_energy, 0) / count)
        tolerance = 20 + math.sqrt(wanted_energy / count) / 2  # vivid colours vary more
        pose[SCORE] *= 1 - min(max(difference - _NOISE, 0) / tolerance, _MOST_COST)
