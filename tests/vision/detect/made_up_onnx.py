"""A network with YuNet's inputs and outputs, which takes red squares of 32 pixels for faces."""

import numpy as np


def _varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(*fields):
    """Protobuf, from pairs of a field's number and its integer, text or bytes."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += _varint(number << 3 | 2) + _varint(len(content)) + content
    return encoded


def _tensor(name, values):
    kind = 7 if values.dtype == np.int64 else 1
    return 5, _message(*((1, side) for side in values.shape), (2, kind), (8, name), (9, values.tobytes()))


def _node(operation, inputs, output, **lists):
    attributes = [(5, _message((1, name), *((8, item) for item in items), (20, 7))) for name, items in lists.items()]
    return 1, _message(*((1, name) for name in inputs), (2, output), (3, f"to_{output}"), (4, operation), *attributes)


def _port(name, *sides):
    shape = _message(*((1, _message((1 if isinstance(side, int) else 2, side))) for side in sides))
    return _message((1, name), (2, _message((1, _message((1, 1), (2, shape))))))


def red_square_onnx(box_values=4, padding=0):
    graph = [(2, "squares"), (11, _port("input", 1, 3, "height", "width"))]
    for px in (8, 16, 32):
        for kind, count in {"cls": 1, "obj": 1, "bbox": box_values, "kps": 10}.items():
            name, weights, bias = f"{kind}_{px}", np.zeros((count, 3, px, px), "f4"), np.zeros(count, "f4")
            if kind == "bbox":
                bias[:2] = 0.5
            elif count == 1 and px == 32:
                weights[0, 2], weights[0, 0] = 1 / (255 * px * px), -1 / (255 * px * px)  # red less blue
            graph += [
                _tensor(f"{name}_w", weights),
                _tensor(f"{name}_b", bias),
                _tensor(f"{name}_shape", np.array([1, -1, count])),
                _node(
                    "Conv",
                    ["input", f"{name}_w", f"{name}_b"],
                    f"{name}_planes",
                    strides=[px, px],
                    kernel_shape=[px, px],
                    pads=[padding] * 4,
                ),
                _node("Transpose", [f"{name}_planes"], f"{name}_cells", perm=[0, 2, 3, 1]),
                _node("Reshape", [f"{name}_cells", f"{name}_shape"], name),
                (12, _port(name, 1, f"cells_{px}", count)),
            ]
    return _message((1, 6), (7, _message(*graph)), (8, _message((1, ""), (2, 11))))
