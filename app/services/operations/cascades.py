"""Rectangle features. Cascades, YuNet and fragments are served by `detect/objects`."""

from app.services.operation import GREY, Operation
from app.services.overlays.cascades import draw_haar
from app.services.rendering import Scene, overlay
from app.vision.core.arrays import Array
from app.vision.describe.haar import HaarResponses, describe_haar


def _response_maps(result: HaarResponses, _: Scene) -> dict[str, Array]:
    return {feature.pattern: feature.responses for feature in result.features}


OPERATIONS = [
    Operation(
        "describe/haar", describe_haar, {"image": GREY}, outputs={"overlay": overlay(draw_haar), "npz": _response_maps}
    )
]
