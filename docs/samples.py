"""Draws the samples that the playground and the manual use: `python docs/samples.py`.

The astronaut (NASA) and the coins (Brooklyn Museum) are from scikit-image, and have no known copyright restrictions.
"""

from pathlib import Path

from PIL import Image, ImageDraw
from skimage import data

FOLDER = Path(__file__).parents[1] / "app/web/static/samples"
GREEN, GREY, RED = "#1a7f37", "#8c959f", "#cf222e"
ORDERS = [("Ship", GREEN), ("Ship", GREY), ("Ship", GREEN), ("Ship", RED), ("Ship", GREY), ("Ship", GREEN)]


def button_box(row):
    return 620, 118 + 56 * row, 730, 154 + 56 * row


def screen():
    image = Image.new("RGB", (780, 470), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 780, 56), "#24292f")
    draw.text((28, 28), "Orders", "white", anchor="lm", font_size=22)
    for x, heading in ((28, "Number"), (170, "Item"), (420, "State")):
        draw.text((x, 84), heading, GREY, anchor="lm", font_size=15)
    items = ["Hex bolts, M6", "Ball bearings", "Drive belt", "Gasket set", "Lens cap", "Ring light"]
    states = {GREEN: "Packed", GREY: "Waiting for stock", RED: "Payment failed"}
    for row, (item, (caption, colour)) in enumerate(zip(items, ORDERS, strict=True)):
        left, top, right, bottom = button_box(row)
        draw.line((28, top - 10, 752, top - 10), "#d8dee4")
        for x, text in ((28, f"10{41 + row}"), (170, item), (420, states[colour])):
            draw.text((x, (top + bottom) / 2), text, "#24292f", anchor="lm", font_size=17)
        draw.rounded_rectangle((left + 1, top + 1, right - 2, bottom - 2), 7, colour)
        draw.text(((left + right) / 2, (top + bottom) / 2), caption, "white", anchor="mm", font_size=17)
    return image


if __name__ == "__main__":
    screen().save(FOLDER / "screen.png", optimize=True)
    screen().crop(button_box(0)).save(FOLDER / "button.png", optimize=True)
    Image.fromarray(data.astronaut()).save(FOLDER / "astronaut.jpg", quality=85)
    Image.fromarray(data.coins()).save(FOLDER / "coins.jpg", quality=90)
