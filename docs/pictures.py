"""Draws the README's picture from the product's own answers: `make docs`."""

import io
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

from docs.samples import FOLDER
from tests.support import serving

PANEL, GAP = (420, 320), 8
CALLS = [
    ("detect/faces", {"image": "astronaut.jpg"}, (40, 0, 460, 320)),
    ("match/template", {"image": "screen.png", "template": "button.png"}, (360, 72, 780, 392)),
    ("detect/circles", {"image": "coins.jpg"}, None),
]


def overview(api):
    sheet = Image.new("RGB", (len(CALLS) * (PANEL[0] + GAP) - GAP, PANEL[1]), "white")
    for place, (route, files, crop) in enumerate(CALLS):
        uploads = {field: (name, (FOLDER / name).read_bytes()) for field, name in files.items()}
        overlay = Image.open(io.BytesIO(api.send(route, **uploads, output="overlay").content))
        sheet.paste(ImageOps.fit(overlay.crop(crop), PANEL), (place * (PANEL[0] + GAP), 0))
    return sheet


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, serving(folder, run_jobs=False) as api:
        overview(api).save(Path(__file__).with_name("overview.jpg"), quality=90, subsampling=0)
