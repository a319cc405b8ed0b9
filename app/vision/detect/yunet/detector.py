"""YuNet (Wu, Peng and Yu 2023), over images and faces of any size.

The network finds faces of about 10 to 300 pixels, and needs some 80 bytes a pixel. So it is shown tiles, of the image
and of ever smaller copies of it.
"""

import math
from functools import partial
from itertools import product
from queue import Empty, SimpleQueue
from typing import NamedTuple, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Float64_2D, Pixels, Uint8_1D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError, LimitError
from app.vision.core.lazy import lazy
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Frame
from app.vision.core.suppression import suppress
from app.vision.detect.objects import DetectOptions, Detector, Found
from app.vision.detect.yunet.trial import TILE_PX, fault_in

_MOST_FILE_BYTES = 10_000_000
_SMALLEST_FACE_PX, _EASY_FACE_PX, _LARGEST_FACE_PX = 10, 32, 300
_OVERLAP_PX = 128
_LEVEL_FACTOR = 3
_MOST_SCANNED_PX = 400_000_000
_WEAKEST_SCORE, _MOST_CANDIDATES, _SAME_FACE = 0.05, 20_000, 0.3

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # or every new network prints a needless warning


class _Tile(NamedTuple):
    frame: Frame
    width: int
    height: int
    least_face_px: float
    """Smaller faces are left to a finer level."""


class YuNet(Detector):
    labels: list[str] = Field(["face"], min_length=1)
    threshold: float = Field(0.6, ge=0, le=1)
    onnx: Uint8_1D

    @model_validator(mode="after")
    def _is_safe_to_run(self) -> Self:
        too_large = len(self.onnx) > _MOST_FILE_BYTES and f"it is over {_MOST_FILE_BYTES // 10**6} MB"
        if fault := too_large or fault_in(self.onnx.tobytes()):
            raise InputError(
                f"The ONNX file is not a YuNet face detector that can be served: {fault}. Send YuNet of 2023 or later."
            )
        return self

    @property
    def uses_colour(self) -> bool:
        return True

    @lazy
    def _idle_networks(self) -> SimpleQueue[cv2.FaceDetectorYN]:
        """A network keeps state, so each is used by one thread at a time."""
        return SimpleQueue()

    def find(self, image: Pixels, options: DetectOptions) -> Found:
        pyramid = Pyramid(image)
        least_score = max(self.threshold if options.threshold is None else options.threshold, _WEAKEST_SCORE)
        tiles = _tiles(pyramid.width, pyramid.height, options)
        faces = np.concatenate([np.empty((0, 5)), *spread(partial(self._faces_in, pyramid, least_score), tiles)])
        faces = faces[np.argsort(-faces[:, 4], kind="stable")[:_MOST_CANDIDATES]]
        faces = faces[suppress(faces[:, :4], faces[:, 4], _SAME_FACE)]
        starts, ends = (edge.clip(0, image.shape[1::-1]) for edge in (faces[:, :2], faces[:, :2] + faces[:, 2:4]))
        boxes = np.hstack([starts, ends - starts]).round(1)
        wanted = boxes[:, 2:].min(axis=1) >= (options.min_size or 1)
        wanted &= boxes[:, 2:].max(axis=1) <= (options.max_size or math.inf)
        return Found(boxes, faces[:, 4], np.zeros(len(faces), np.int64)).only(wanted)

    def _faces_in(self, pyramid: Pyramid, least_score: float, tile: _Tile) -> Float64_2D:
        """Rows of a box in the image, and its score."""
        pixels = pyramid.view(tile.frame, tile.width, tile.height)
        faces = self._run(
            cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.ndim == 3 else cv2.COLOR_GRAY2BGR), least_score
        )
        faces = faces[np.isfinite(faces).all(axis=1) & (faces[:, 2:4].max(axis=1) >= tile.least_face_px)]
        # A face at a cut between tiles is whole in the next tile, or in one of the next level.
        origin, size, scale = np.array(tile.frame[:2]), np.array([tile.width, tile.height]), tile.frame.scale
        cut_before, cut_after = origin > 0, origin + (size + 1) * scale < (pyramid.width, pyramid.height)
        clearance = np.minimum(faces[:, 2:4] / 4, _OVERLAP_PX / 8)
        at_cut = cut_before & (faces[:, :2] < clearance) | cut_after & (faces[:, :2] + faces[:, 2:4] > size - clearance)
        faces[:, :4] *= scale
        faces[:, :2] += origin
        return np.asarray(faces[~at_cut.any(axis=1)])

    def _run(self, bgr: Pixels, least_score: float) -> Float64_2D:
        try:
            network = self._idle_networks.get_nowait()
        except Empty:
            network = cv2.FaceDetectorYN.create("onnx", self.onnx, np.empty(0, np.uint8), (32, 32), 0.5, _SAME_FACE)
        network.setInputSize(bgr.shape[1::-1])
        network.setScoreThreshold(least_score)
        faces = network.detect(bgr)[1]
        self._idle_networks.put(network)
        return np.empty((0, 5)) if faces is None else faces[:, [0, 1, 2, 3, 14]].astype(np.float64)


def is_onnx(head: bytes) -> bool:
    """ONNX has no signature, but every writer starts with the format's version as protobuf field 1."""
    return len(head) > 2 and head[0] == 0x08 and head[1] < 0x40


def read_yunet(data: bytes) -> YuNet:
    return YuNet(onnx=np.frombuffer(data, np.uint8).copy())


def _tiles(width: int, height: int, options: DetectOptions) -> list[_Tile]:
    min_size = options.min_size or _SMALLEST_FACE_PX
    scale = max(min(1, min_size / _SMALLEST_FACE_PX), min_size / _EASY_FACE_PX)
    if width * height / scale**2 > _MOST_SCANNED_PX:
        raise LimitError(
            f"`min_size` {min_size} would enlarge the image past the limit of {_MOST_SCANNED_PX // 10**6} megapixels; "
            "raise `min_size` or set `roi`."
        )
    largest_px = min(options.max_size or math.inf, width, height)
    tiles: list[_Tile] = []
    while min_size <= largest_px:
        across, down = _spans(round(width / scale)), _spans(round(height / scale))
        least_face_px = 0.8 * _EASY_FACE_PX if tiles else 0
        tiles += [
            _Tile(Frame(x * scale, y * scale, scale), columns, rows, least_face_px)
            for (y, rows), (x, columns) in product(down, across)
        ]
        if largest_px <= scale * (_LARGEST_FACE_PX if len(across) == len(down) == 1 else _OVERLAP_PX * 3 / 4):
            break
        scale *= _LEVEL_FACTOR
    return tiles


def _spans(length_px: int) -> list[tuple[int, int]]:
    """Starts and lengths of the fewest equal tiles that cover a side."""
    count = max(math.ceil((length_px - _OVERLAP_PX) / (TILE_PX - _OVERLAP_PX)), 1)
    tile_px = math.ceil((length_px + (count - 1) * _OVERLAP_PX) / count)
    return [(round(start), tile_px) for start in np.linspace(0, length_px - tile_px, count)]
