"""No image and no setting gives anything but a whole answer or a clear refusal."""

from contextlib import suppress

import numpy as np
import pytest
from pydantic import ValidationError

from app.services.operations.segments import OPERATIONS

NOISE = np.random.default_rng(0).integers(0, 256, (700, 9, 3), np.uint8)
IMAGES = [NOISE[:1, :1], NOISE[:, :1], NOISE[:, 0, 0][None], NOISE[:2, :3], NOISE[:37], np.zeros((31, 17), np.uint8)]


def extremes(options):
    for name, field in options.model_json_schema()["properties"].items():
        bounds = field.get("anyOf", [field])[0]
        values = [bounds[key] for key in ("minimum", "maximum") if key in bounds] + bounds.get("enum", [])
        for value in values:
            with suppress(ValidationError):
                yield options(**{name: value})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.route)
def test_every_extreme(operation):
    for options in [operation.options(), *extremes(operation.options)]:
        for image in IMAGES:
            uploads = dict.fromkeys(operation.uploads) | {"image": image.copy()}
            result = operation.function(**uploads, options=options.model_copy(update={"limit": 3}))
            areas = np.bincount(result.runs.painted().ravel())
            assert areas.sum() == image.shape[0] * image.shape[1]
            assert [region.area for region in result.regions] == areas[1:4].tolist()
            assert areas[1:].all()


@pytest.mark.parametrize("operation", [row for row in OPERATIONS if "edge" not in row.route], ids=lambda row: row.route)
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_very_long_strip(operation, turn):
    strip = np.full((12, 70_000), 30, np.uint8)
    strip[:, 50_000:60_000] = 220
    uploads = dict.fromkeys(operation.uploads) | {"image": np.ascontiguousarray(turn(strip))}
    labels = turn(operation.function(**uploads, options=operation.options()).runs.painted())
    assert labels[5, 49_990] != labels[5, 50_010]
