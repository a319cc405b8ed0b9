from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from app.vision.core.errors import InputError, LimitError
from app.vision.detect.objects import DetectOptions, detect_objects
from app.vision.detect.yunet.detector import is_onnx, read_yunet
from tests.vision.detect.made_up_onnx import red_square_onnx


@pytest.fixture(scope="module")
def model():
    return read_yunet(red_square_onnx())


def painted(height, width, *squares):
    image = np.zeros((height, width, 3), np.uint8)
    for x, y, side in squares:
        image[y : y + side, x : x + side, 0] = 255
    return image


def found(model, image, **options):
    detections = detect_objects(image, model, DetectOptions(**options)).detections
    return sorted((each.box.x, each.box.y, each.box.width) for each in detections)


def test_faces_are_found_once_each_in_every_tile_and_in_their_overlap(model):
    squares = [(0, 0, 32), (928, 64, 32), (1888, 96, 32)]
    assert found(model, painted(128, 1920, *squares)) == squares


def test_sizes_are_honoured_by_scaling_the_image(model):
    assert found(model, painted(400, 400, (128, 256, 128)), min_size=128) == [(128, 256, 128)]
    assert found(model, painted(100, 100, (32, 48, 16)), min_size=5) == [(32, 48, 16)]
    assert found(model, painted(100, 100, (32, 32, 32)), max_size=31) == []


def test_a_large_face_is_found_in_a_smaller_copy(model):
    assert (96, 192, 96) in found(model, painted(400, 400, (96, 192, 96)))


def test_threads_with_different_sizes_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda n: found(model, painted(64, 32 * n + 40, (32 * n, 0, 32))), range(24))
    assert list(answers) == [[(32 * n, 0, 32)] for n in range(24)]


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (11, 13), (50, 50)])
def test_blank_and_tiny_grey_images_hold_nothing(model, shape):
    assert found(model, np.zeros(shape, np.uint8), threshold=0) == []


def test_enlarging_a_huge_image_is_refused(model):
    with pytest.raises(LimitError, match="min_size"):
        found(model, np.zeros((9000, 9000), np.uint8), min_size=4)


@pytest.mark.parametrize(
    ("onnx", "cause"),
    [
        (red_square_onnx()[:5000], "can't read"),
        (red_square_onnx().replace(b"kps_", b"loc_"), "no output named kps_8"),
        (red_square_onnx(box_values=3), "bbox_8 is of the wrong size"),
        (red_square_onnx(padding=500_000), "can't read or run"),
        (red_square_onnx().replace(b"\x12\x07squares", b"\x12\x08location"), "other files"),
    ],
    ids=["cut short", "another network", "wrong shape", "greedy", "external weights"],
)
def test_a_wrong_file_is_refused_with_the_cause(onnx, cause):
    assert is_onnx(onnx)
    with pytest.raises(InputError, match=cause):
        read_yunet(onnx)
