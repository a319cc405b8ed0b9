"""Trying an ONNX file in a process of its own, where a crash or a huge allocation harms nobody.

`cv2.FaceDetectorYN` reads twelve outputs without checking their sizes, so those are checked here.
"""

import subprocess
import sys

import cv2
import numpy as np

TILE_PX = 1024
"""The largest image that the network is ever given."""

_SECONDS = 20
_MEMORY_BYTES = 1 << 30
_VALUES_PER_CELL = {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}
_STRIDES_PX = (8, 16, 32)
_REFUSED = 3


def fault_in(onnx: bytes) -> str | None:
    """Why the file can't be served, if it can't."""
    if b"location" in onnx:  # the key by which a tensor names another file to read
        return "it keeps its weights in other files"
    try:
        child = subprocess.run([sys.executable, "-P", __file__], input=onnx, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        return f"it took over {_SECONDS} s for one image"
    if child.returncode == _REFUSED:
        return child.stdout.decode().splitlines()[-1]
    return "OpenCV can't read or run it" if child.returncode else None


def _fault_in_outputs(onnx: bytes) -> str | None:
    network = cv2.dnn.readNetFromONNX(np.frombuffer(onnx, np.uint8))
    outputs = {f"{name}_{px}": (count, px) for name, count in _VALUES_PER_CELL.items() for px in _STRIDES_PX}
    if missing := [name for name in outputs if name not in network.getUnconnectedOutLayersNames()]:
        return f"it has no output named {missing[0]}"
    for height, width in ((32, 32), (160, 96), (TILE_PX, TILE_PX)):
        network.setInput(np.zeros((1, 3, height, width), np.float32))
        for (name, (count, px)), values in zip(outputs.items(), network.forward(list(outputs)), strict=True):
            if values.dtype != np.float32 or values.size != count * (height // px) * (width // px):
                return f"its output {name} is of the wrong size or type for a {width}x{height} image"
    return None


if __name__ == "__main__":
    cv2.setNumThreads(1)
    if sys.platform == "linux":
        import resource
        from pathlib import Path

        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + _MEMORY_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if fault := _fault_in_outputs(sys.stdin.buffer.read()):
        print(fault)
        sys.exit(_REFUSED)
