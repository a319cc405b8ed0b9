"""Images for the suites, made from the public-domain photos in scikit-image, and what peers need to read them."""

import io
import threading
import zipfile
from functools import cache

import cv2
import numpy as np
from skimage import data
from threadpoolctl import threadpool_limits

SIZES = {"200×150": (200, 150), "640×480": (640, 480), "1920×1080": (1920, 1080), "12 MP": (4000, 3000)}

_per_thread = threading.local()


@cache
def scene(width, height, seed=0):
    """RGB. Above 640×480, a patchwork of photos at various scales and turns, so that it has detail at full size."""
    rng = np.random.default_rng(seed)
    photos = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]
    if width <= 640:
        return cv2.resize(photos[seed % len(photos)], (width, height), interpolation=cv2.INTER_AREA)

    def tile():
        photo = photos[rng.integers(len(photos))]
        warp = cv2.getRotationMatrix2D((250, 200), rng.uniform(-15, 15), rng.uniform(1, 1.6))
        return cv2.warpAffine(photo, warp, (640, 480), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    rows = [np.hstack([tile() for _ in range(0, width, 640)]) for _ in range(0, height, 480)]
    return np.ascontiguousarray(np.vstack(rows)[:height, :width])


def jpeg(image, quality=90):
    return cv2.imencode(".jpg", _bgr(image), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def png(image):
    return cv2.imencode(".png", _bgr(image))[1].tobytes()


def decode(file, colour=False):
    return cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR_RGB if colour else cv2.IMREAD_GRAYSCALE)


def zipped(files):
    """From a folder, or from a dictionary of paths to bytes."""
    if not isinstance(files, dict):
        files = {str(path.relative_to(files)): path.read_bytes() for path in sorted(files.rglob("*")) if path.is_file()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return buffer.getvalue()


def own(key, make):
    """This thread's copy of something that threads can't share, such as OpenCV's and dlib's detectors."""
    if key not in vars(_per_thread):
        vars(_per_thread)[key] = make()
    return vars(_per_thread)[key]


def single_threaded():
    """Peers get a thread for each request, as Keensight does. It holds for the libraries loaded so far."""
    cv2.setNumThreads(1)
    threadpool_limits(1)


def _bgr(image):
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
