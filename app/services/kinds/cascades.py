"""OpenCV's cascades, YuNet and fragments."""

from app.services.kind import Data, Exporter, Importer, Kind, Trainer
from app.services.kinds.detectors import DETECTOR_EVALUATOR
from app.services.overlays.cascades import cascade_picture, fragments_picture
from app.vision.detect.fragments.detector import FragmentDetector
from app.vision.detect.fragments.training import train_fragments
from app.vision.detect.viola_jones.cascade import ViolaJones
from app.vision.detect.viola_jones.read_xml import is_cascade_xml, read_cascade
from app.vision.detect.viola_jones.write_xml import cascade_xml
from app.vision.detect.yunet.detector import YuNet, is_onnx, read_yunet

KINDS = [
    Kind(
        "viola-jones",
        ViolaJones,
        evaluator=DETECTOR_EVALUATOR,
        picture=cascade_picture,
        importer=Importer("an OpenCV cascade XML", is_cascade_xml, read_cascade),
        exporters={"opencv": Exporter(lambda model: cascade_xml(model.stages), ".xml")},
    ),
    Kind("yunet", YuNet, evaluator=DETECTOR_EVALUATOR, importer=Importer("YuNet's ONNX", is_onnx, read_yunet)),
    Kind("fragments", FragmentDetector, Trainer(train_fragments, Data.BOXES), DETECTOR_EVALUATOR, fragments_picture),
]
