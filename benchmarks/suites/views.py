"""Recognising a solid from its points, on the CMU house: 30 landmarks in 12 frames. No common library has either."""

import json

import numpy as np

from benchmarks.harness import CORES, timed

STORED = ("000", "050", "110")
# The pairs of landmarks with an edge along at least two thirds of the way between them, in the stored frames.
EDGES = [(1, 2), (4, 5), (4, 6), (8, 9), (7, 11), (7, 12), (11, 13), (12, 14), (15, 17), (16, 18), (1, 19), (19, 21)]
EDGES += [(16, 22), (20, 22)]


def run(bench):
    if not bench.data:
        return
    marks = {path.stem: np.loadtxt(path) for path in sorted((bench.data / "house").glob("*.txt"))}
    others = [frame for frame in marks if frame not in STORED]
    views = json.dumps([marks[frame].tolist() for frame in STORED])

    def errors(answers, field, frames=others):
        found = [[(point["x"], point["y"]) for point in answer[field]] for answer in answers]
        return np.linalg.norm(np.array(found) - [marks[frame] for frame in frames], axis=2)

    def predictions(columns):
        def note(answers):
            mean = errors(answers, "predicted")[:, columns].mean()
            return f"{accepted(answers)}; predicted within {mean:.2f} px on average"

        return note

    def requests(change):
        return [{"views": views, "points": json.dumps(change(marks[frame]))} for frame in others]

    bench.race("match/views, other frames", "match/views", requests(np.ndarray.tolist), note=predictions(slice(None)))
    half = requests(lambda points: [point if index % 2 else None for index, point in enumerate(points.tolist())])
    bench.race("match/views, half of the points hidden", "match/views", half, note=predictions(slice(0, None, 2)))
    for name, distort in DISTORTIONS.items():
        distorted = requests(lambda points, distort=distort: distort(points).tolist())
        bench.race(f"match/views, {name}", "match/views", distorted, note=accepted)

    def poses(answers):
        frames = [frame for frame, answer in zip(others, answers, strict=True) if answer["matches"]]
        means = errors([answer["matches"][0] for answer in answers if answer["matches"]], "points", frames).mean(axis=1)
        right = means[means < 10]
        wrong = len(means) - len(right)
        return f"{len(right)} of {len(others)} posed, within {right.mean():.1f} px on average; {wrong} wrong"

    model = {"points": json.dumps(solid([marks[frame] for frame in STORED]).tolist()), "edges": json.dumps(EDGES)}
    photos = [model | {"image": (bench.data / "house" / f"{frame}.png").read_bytes()} for frame in others]
    pairs = [json.dumps([[index, *marks[frame][index]] for index in (0, 2, 14)]) for frame in others]
    paired = [photo | {"pairs": each} for photo, each in zip(photos, pairs, strict=True)]
    bench.race("match/alignment, three pairs", "match/alignment", paired, note=poses)
    for tries in (32, 100):
        if bench.wants(title := f"match/alignment, searched, {tries} tries"):
            spent_s, answers = timed(bench.ours.each, "match/alignment", [each | {"tries": tries} for each in photos])
            bench.row(title, spent_s * CORES / len(photos), note=poses(answers))


DISTORTIONS = {
    "points shaken by 5 px": lambda points: points + np.random.default_rng(0).normal(0, 5, points.shape),
    "three points moved 20 px": lambda points: points + 20 * (np.arange(30)[:, None] % 10 == 0) * (0.6, 0.8),
    "bent by 25 px": lambda points: points + ((points[:, 1:] - 200) / 170) ** 2 * (25, 0),
    "a quarter taller": lambda points: points * (1, 1.25),
}


def accepted(answers):
    return f"{sum(answer['same_object'] for answer in answers)} of {len(answers)} accepted"


def solid(views):
    """3-D points from three views, by Tomasi and Kanade's factorisation."""
    stacked = np.hstack(views)
    shape, lengths, cameras = np.linalg.svd(stacked - stacked.mean(axis=0), full_matrices=False)
    axes = (cameras[:3, 0::2] + 1j * cameras[:3, 1::2]).T
    rows, columns = np.triu_indices(3)
    constraints = axes[:, rows] * axes[:, columns] * np.where(rows == columns, 1, 2)
    metric = np.empty((3, 3))
    metric[rows, columns] = metric[columns, rows] = np.linalg.svd(np.vstack([constraints.real, constraints.imag]))[2][
        -1
    ]
    return shape[:, :3] * lengths[:3] @ np.linalg.inv(np.linalg.cholesky(metric * np.sign(metric[0, 0]))).T
