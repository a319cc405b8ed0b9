"""OpenCV's cascades, YuNet and fragments."""

from app.services.kind import Exporter, Importer, Kind
from app.vision.detect.viola_jones.cascade import ViolaJones
from app.vision.detect.viola_jones.read_xml import is_cascade_xml, read_cascade
from app.vision.detect.viola_jones.write_xml import cascade_xml

KINDS = [
    Kind(
        "viola-jones",
        ViolaJones,
        importer=Importer("an OpenCV cascade XML", is_cascade_xml, read_cascade),
        exporters={"opencv": Exporter(lambda model: cascade_xml(model.stages), ".xml")},
    ),
]
