"""Colour in template matching: which single plane to search, and how much a difference in colour costs."""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_2D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.kernel import inlined, kernel
from app.vision.match.pose.levels import plain
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, X, Y

_LUMA = np.array([0.299, 0.587, 0.114])
_ALL_SHOWN = np.empty((0, 0), np.uint8)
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
        mask = (_ALL_SHOWN, 1.0) if shown is None else (shown, cv2.countNonZero(shown) / shown.size)
        self._probes, self._scatter, self._shows_in_brightness = _probed(plain(pixels), *mask)

    def hidden_contrast(self) -> Float64_2D | None:
        """If brightness shows little of the pattern, as with red on green: the `cv2.transform` that shows most."""
        if self._shows_in_brightness:
            return None
        axis = np.linalg.eigh(self._scatter)[1][:, -1]
        axis /= np.abs(axis).sum()
        return np.append(axis, -255 * axis[axis < 0].sum())[None]

    def lower_scores(self, image: Uint8_3D, poses: Float64_2D) -> None:
        """By the difference in chroma, averaged over each of 8×8 cells so that noise and dither cancel."""
        _lower_scores(plain(image), self._probes, poses)


@kernel
def _probed(pixels: Uint8_3D, shown: Uint8_2D, share: float) -> tuple[Float32_2D, Float64_2D, bool]:
    """Rows of x and y from the middle, the cell and the chroma; the colours' scatter; whether brightness shows it."""
    height, width, _ = pixels.shape
    across = math.ceil(_PROBES_ACROSS / math.sqrt(share))
    rows, columns = min(height, across), min(width, across)
    probes, count, totals, scatter = np.empty((rows * columns, 5), np.float32), 0, np.zeros(3), np.zeros((3, 3))
    for row in range(rows):
        y = int((row + 0.5) * height / rows)
        for column in range(columns):
            x = int((column + 0.5) * (width / columns))
            if shown.size and not shown[y, x]:
                continue
            probes[count, 0], probes[count, 1] = x - (width - 1) / 2, y - (height - 1) / 2
            probes[count, 2] = int(y * (_CELLS_ACROSS / height)) * _CELLS_ACROSS + int(x * (_CELLS_ACROSS / width))
            colour = float(pixels[y, x, 0]), float(pixels[y, x, 1]), float(pixels[y, x, 2])
            probes[count, 3], probes[count, 4] = _chroma(colour)
            for one in range(3):
                totals[one] += colour[one]
                for other in range(3):
                    scatter[one, other] += colour[one] * colour[other]
            count += 1
    in_brightness = in_all = 0.0
    for one in range(3):
        for other in range(3):
            scatter[one, other] -= totals[one] * totals[other] / max(count, 1)
            in_brightness += _LUMA[one] * scatter[one, other] * _LUMA[other]
        in_all += scatter[one, one]
    return probes[:count], scatter, 3 * in_brightness >= 0.05 * in_all - 1e-6


@inlined
def _chroma(colour: tuple[float, float, float]) -> tuple[float, float]:
    """JPEG's Cb and Cr."""
    red, green, blue = colour
    return 0.5 * blue - 0.169 * red - 0.331 * green, 0.5 * red - 0.419 * green - 0.081 * blue


@kernel
def _lower_scores(image: Uint8_3D, probes: Float32_2D, poses: Float64_2D) -> None:
    for pose in poses:
        cos, sin = pose[SCALE] * math.cos(pose[ANGLE]), pose[SCALE] * math.sin(pose[ANGLE])
        counts, wanted = np.zeros(_CELLS_ACROSS**2), np.zeros((_CELLS_ACROSS**2, 2))
        found = np.zeros((_CELLS_ACROSS**2, 2))
        for probe in range(len(probes)):
            u, v, cell = probes[probe, 0], probes[probe, 1], int(probes[probe, 2])
            x, y = round(pose[X] + cos * u + sin * v), round(pose[Y] - sin * u + cos * v)
            if 0 <= x < image.shape[1] and 0 <= y < image.shape[0]:
                counts[cell] += 1
                chroma = _chroma((float(image[y, x, 0]), float(image[y, x, 1]), float(image[y, x, 2])))
                for axis in range(2):
                    wanted[cell, axis] += probes[probe, 3 + axis]
                    found[cell, axis] += chroma[axis]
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
