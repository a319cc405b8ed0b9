"""The table of operations, which the routers, the command line, the reference and the contract tests all read."""

from app.services.operation import Operation
from app.services.operations import (
    cascades,
    classifiers,
    detectors,
    features,
    inspection,
    operators,
    segments,
    templates,
)

_FAMILIES = (detectors, templates, cascades, features, classifiers, inspection, segments, operators)

OPERATIONS: dict[str, Operation] = {
    operation.route: operation for family in _FAMILIES for operation in family.OPERATIONS
}
