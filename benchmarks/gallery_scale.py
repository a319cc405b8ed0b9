"""How a gallery's speed, memory and accuracy change with its size, through HTTP, on a fresh server for each size.

The real covers are hidden among made-up ones: collages of other photos, with captions. It takes a few minutes, so it is
not among the suites:
.venv/peers/bin/python -m benchmarks.gallery_scale --data FOLDER
"""

import argparse
import os
import re
import shlex
from pathlib import Path
from statistics import median
from string import ascii_letters, ascii_uppercase

import cv2
import numpy as np

from benchmarks.harness import started, timed
from benchmarks.inputs import decode, jpeg, zipped

SOURCES = ("backgrounds/*.jpg", "people/train/*.jpg", "scenes/train/*/*", "objects/train/*/*")
TILE_PX = 224


def distractors(data, count):
    rng = np.random.default_rng(0)
    photos = [cv2.resize(decode(path.read_bytes()), (400, 400)) for glob in SOURCES for path in sorted(data.glob(glob))]

    def tile():
        warp = cv2.getRotationMatrix2D((200, 200), rng.uniform(-20, 20), rng.uniform(0.7, 1.4))
        warp[:, 2] -= rng.uniform(50, 130, 2)
        photo = cv2.flip(photos[rng.integers(len(photos))], int(rng.integers(-1, 2)))
        return cv2.warpAffine(photo, warp, (TILE_PX, TILE_PX), borderMode=cv2.BORDER_REFLECT)

    for _ in range(count):
        cover = np.block([[tile(), tile()], [tile(), tile()]])
        for letters, size in ((ascii_uppercase, 1.6), (ascii_letters, 0.8)):
            text, place = "".join(rng.choice(list(letters), 10)), rng.integers((0, 40), (120, 2 * TILE_PX)).tolist()
            cv2.putText(cover, text, place, int(rng.integers(5)), size, 255 * int(rng.integers(2)), 2, cv2.LINE_AA)
        yield jpeg(cover, 80)


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(server, covers, others):
    """The table's cells for one gallery, and the server's memory in kB."""
    files = {f"{path.parent.name}.jpg": path.read_bytes() for path in sorted(covers.glob("train/*/*"))}
    dataset = zipped(files | {f"other-{number}.jpg": file for number, file in enumerate(others)})
    train_s, name = timed(server.train, "gallery", dataset=dataset)

    def ask(path):
        seconds, answer = timed(server.call, "match/gallery", image=path.read_bytes(), model=name)
        return seconds, [match["label"] for match in answer["matches"][:1]]

    photos = sorted(covers.glob("test/*/*"))
    load_s, _ = ask(photos[0])
    before_s = cpu_seconds(server)
    times, labels = zip(*map(ask, photos), strict=True)
    cpu_s = (cpu_seconds(server) - before_s) / len(photos)
    stranger_times, named = zip(*map(ask, sorted(covers.glob("strangers/*"))), strict=True)
    memory_kb = 1.024 * int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])
    add_s, _ = timed(server.call, f"models/{name}/examples", image=others[0], label="added")
    top1 = np.mean([label == [path.parent.name] for label, path in zip(labels, photos, strict=True)])
    waits = (f"{1000 * wait:,.0f}" for wait in (median(times), cpu_s, median(stranger_times), add_s, ask(photos[0])[0]))
    return [f"{top1:.0%}", str(sum(map(len, named))), *waits, f"{train_s:.1f}", f"{load_s:.1f}"], memory_kb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public data sets")
    parser.add_argument("--serve", default=".venv/bin/keensight serve", help="the command that starts the service")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000, 10_000])
    options = parser.parse_args()
    real = len(list(options.data.glob("covers/train/*/*")))
    others, memory_kb = list(distractors(options.data, max(options.sizes) - real)), {}
    print(
        "| Items | Top-1 | Strangers named | Query, ms | Its CPU, ms | Stranger, ms | Add, ms | Next query, ms ", end=""
    )
    print("| Train, s | Load, s | Memory per further item, kB |\n" + "|--:" * 11 + "|")
    for size in sorted(options.sizes):
        with started(shlex.split(options.serve)) as server:
            cells, memory_kb[size] = measure(server, options.data / "covers", others[: size - real])
        least = min(memory_kb)
        each = f"{(memory_kb[size] - memory_kb[least]) / (size - least):.0f}" if size > least else ""
        print(f"| {size:,} | {' | '.join(cells)} | {each} |", flush=True)


if __name__ == "__main__":
    main()
