"""One reader for each annotation format. Each picks its own files out of a dataset's, and ignores the rest."""

from app.services.datasets.annotations.coco import read_coco
from app.services.datasets.annotations.imglab import read_imglab
from app.services.datasets.annotations.opencv import read_opencv
from app.services.datasets.annotations.voc import read_voc
from app.services.datasets.annotations.yolo import read_yolo

READERS = {
    "COCO JSON": read_coco,
    "Pascal VOC XML": read_voc,
    "dlib imglab XML": read_imglab,
    "YOLO txt": read_yolo,
    "OpenCV info.dat": read_opencv,
}
