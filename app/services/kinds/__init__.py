"""The table of model kinds."""

from app.services.kind import Kind
from app.services.kinds import cascades, classifiers, detectors, features, inspection, templates
from app.vision.core.model import Model

_FAMILIES = (detectors, cascades, templates, features, classifiers, inspection)

KINDS: dict[str, Kind] = {kind.name: kind for family in _FAMILIES for kind in family.KINDS}


def kind_names(accepts: tuple[type[Model], ...]) -> list[str]:
    return [kind.name for kind in KINDS.values() if issubclass(kind.model, accepts)]


def kind_of(model: Model) -> Kind:
    return next(kind for kind in KINDS.values() if type(model) is kind.model)
