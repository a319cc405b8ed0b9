"""Array types, named by element and number of axes. All are C-contiguous.

One annotation gives a kernel its signature, checks an array in an imported model, and describes it in OpenAPI.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import core_schema

Array = NDArray[Any]


@dataclass(frozen=True)
class Layout:
    """An array's element type, and the numbers of axes that it may have."""

    element: type[np.generic]
    axes: tuple[int, ...]

    def check(self, array: object) -> Array:
        if not isinstance(array, np.ndarray) or array.dtype != self.element or array.ndim not in self.axes:
            raise ValueError(f"expected a {self.axes[0]}-D array of {np.dtype(self.element)}")
        return np.ascontiguousarray(array)

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        as_lists = core_schema.plain_serializer_function_ser_schema(np.ndarray.tolist, when_used="json")
        return core_schema.no_info_plain_validator_function(self.check, serialization=as_lists)

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        kind = np.dtype(self.element).kind
        schema: dict[str, Any] = {"type": {"f": "number", "b": "boolean"}.get(kind, "integer")}
        for _axis in range(self.axes[0]):
            schema = {"type": "array", "items": schema}
        return schema


Pixels = Annotated[Array, Layout(np.uint8, (2, 3))]
"""An image: grey of shape (height, width), or RGB of shape (height, width, 3)."""

Bool_1D = Annotated[Array, Layout(np.bool, (1,))]
Bool_2D = Annotated[Array, Layout(np.bool, (2,))]
Int8_1D = Annotated[Array, Layout(np.int8, (1,))]
Int8_2D = Annotated[Array, Layout(np.int8, (2,))]
Int8_3D = Annotated[Array, Layout(np.int8, (3,))]
Int8_4D = Annotated[Array, Layout(np.int8, (4,))]
Uint8_1D = Annotated[Array, Layout(np.uint8, (1,))]
Uint8_2D = Annotated[Array, Layout(np.uint8, (2,))]
Uint8_3D = Annotated[Array, Layout(np.uint8, (3,))]
Uint8_4D = Annotated[Array, Layout(np.uint8, (4,))]
Int16_1D = Annotated[Array, Layout(np.int16, (1,))]
Int16_2D = Annotated[Array, Layout(np.int16, (2,))]
Int16_3D = Annotated[Array, Layout(np.int16, (3,))]
Uint16_1D = Annotated[Array, Layout(np.uint16, (1,))]
Uint16_2D = Annotated[Array, Layout(np.uint16, (2,))]
Uint16_3D = Annotated[Array, Layout(np.uint16, (3,))]
Int32_1D = Annotated[Array, Layout(np.int32, (1,))]
Int32_2D = Annotated[Array, Layout(np.int32, (2,))]
Int32_3D = Annotated[Array, Layout(np.int32, (3,))]
Uint32_1D = Annotated[Array, Layout(np.uint32, (1,))]
Uint32_2D = Annotated[Array, Layout(np.uint32, (2,))]
Int64_1D = Annotated[Array, Layout(np.int64, (1,))]
Int64_2D = Annotated[Array, Layout(np.int64, (2,))]
Uint64_1D = Annotated[Array, Layout(np.uint64, (1,))]
Uint64_2D = Annotated[Array, Layout(np.uint64, (2,))]
Float32_1D = Annotated[Array, Layout(np.float32, (1,))]
Float32_2D = Annotated[Array, Layout(np.float32, (2,))]
Float32_3D = Annotated[Array, Layout(np.float32, (3,))]
Float32_4D = Annotated[Array, Layout(np.float32, (4,))]
Float64_1D = Annotated[Array, Layout(np.float64, (1,))]
Float64_2D = Annotated[Array, Layout(np.float64, (2,))]
Float64_3D = Annotated[Array, Layout(np.float64, (3,))]
