"""Filters, statistics and spectra."""

import heapq
import json

import cv2
import numpy as np
from skimage.filters import rank

from benchmarks.inputs import SIZES, decode, jpeg, png, scene

STEPS = json.dumps([{"op": "gaussian", "sigma": 2}, "gamma", {"op": "close", "size": 5}])


def run(bench):
    photos = {name: {"image": jpeg(scene(*size))} for name, size in SIZES.items()}
    for name in ("200×150", "640×480", "12 MP"):
        bench.race(f"filter, three steps, {name}", "filter", [photos[name] | {"steps": STEPS}], three_steps, agreement)
        bench.race(f"describe/statistics, {name}", "describe/statistics", [photos[name]], statistics)
        request = photos[name] | {"output": "amplitude"}
        bench.race(f"describe/spectrum, amplitude, {name}", "describe/spectrum", [request], amplitude)
    request = photos["640×480"] | {"steps": json.dumps(["grey", {"op": "rank", "size": 9, "percentile": 30}])}
    bench.race("filter, a percentile, 640×480", "filter", [request], percentile, agreement)
    request = photos["1920×1080"] | {"steps": json.dumps(["grey", "low-pass"])}
    bench.race("filter, low pass, 1920×1080", "filter", [request], low_pass, agreement)


def agreement(ours, theirs):
    return f"{cv2.absdiff(decode(ours[0]), decode(theirs[0])).mean():.2f} grey levels apart on average"


def three_steps(fields):
    """OpenCV."""
    blurred = cv2.GaussianBlur(decode(fields["image"], colour=True), (0, 0), 2)
    lightened = cv2.LUT(blurred, np.uint8(255 * np.sqrt(np.arange(256) / 255) + 0.5))
    return png(cv2.morphologyEx(lightened, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)))


def percentile(fields):
    """scikit-image."""
    return png(rank.percentile(decode(fields["image"]), np.ones((9, 9), bool), p0=0.3))


def low_pass(fields):
    """OpenCV."""
    grey = np.float32(decode(fields["image"]))
    down, across = (np.arange(side, dtype=np.float32) / (2 * side * 0.05) for side in grey.shape)
    return png(cv2.convertScaleAbs(cv2.idct(cv2.dct(grey) / (1 + (down[:, None] ** 2 + across**2) ** 2))))


def amplitude(fields):
    """OpenCV."""
    spectrum = cv2.dft(np.float32(decode(fields["image"])), flags=cv2.DFT_COMPLEX_OUTPUT)
    logarithms = np.fft.fftshift(cv2.log(1 + cv2.magnitude(*cv2.split(spectrum)) / (spectrum.size / 2) ** 0.5))
    return png(cv2.convertScaleAbs(logarithms, alpha=255 / logarithms.max()))


def statistics(fields):
    """OpenCV and NumPy."""
    rgb = decode(fields["image"], colour=True)
    grey, hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL)
    slopes = (cv2.Sobel(grey, cv2.CV_32F, x, 1 - x, ksize=1, scale=0.5) for x in (1, 0))
    magnitudes, angles = cv2.cartToPolar(*slopes, angleInDegrees=True)
    planes = [(grey, 0), *((image, channel) for image in (rgb, hsv) for channel in range(3)), (magnitudes, 0)]
    counts = [cv2.calcHist([image], [channel], None, [256], [0, 256]).ravel() for image, channel in planes]
    orientations = np.bincount(cv2.convertScaleAbs(angles, alpha=0.2).ravel(), magnitudes.ravel())
    steps = cv2.norm(grey[1:], grey[:-1], cv2.NORM_L1) + cv2.norm(grey[:, 1:], grey[:, :-1], cv2.NORM_L1)
    shares = counts[0][counts[0] > 0] / grey.size
    trees, bits = sorted(shares.tolist()), 0
    while len(trees) > 1:
        joined = heapq.heappop(trees) + heapq.heappop(trees)
        heapq.heappush(trees, joined)
        bits += joined
    return {
        "histograms": [each.astype(int).tolist() for each in (*counts, orientations)],
        "local": steps / grey.size / 510,
        "entropy": float(-shares @ np.log2(shares)),
        "bits_per_pixel": bits,
    }
