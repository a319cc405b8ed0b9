"""Golden images and shapes."""

from app.services.kind import Data, Kind, Trainer
from app.vision.match.golden.model import Golden
from app.vision.match.golden.training import train_golden

KINDS = [Kind("golden", Golden, Trainer(train_golden, Data.IMAGES), picture=Golden.picture)]
