"""Recognising a solid from its points, on the CMU house: 30 landmarks in 12 frames. No common library has either."""

import json

import numpy as np

from benchmarks.harness import CORES, timed

STORED = ("000", "050", "110")
# The pairs of landmarks with an edge along at least two thirds of the way between them, in the stored frames.
EDGES = [(1, 2), (4, 5), (4, 6), (8, 9), (7, 11), (7, 12), (11, 13), (12, 14), (15, 17), (16, 18), (1, 19), (19, 21)]
EDGES += [(16, 22), (20, 22)]
# Few landmarks lie on real edges. These are the x and y of corners of the roofs in the stored frames, model-labelled.
_ROOF = [
    "153 258 309 278 167 131 185 109 331 151 304 121 302 83 379 83 416 50 324 62 238 155 215 209 177 205",
    "128 258 313 278 161 138 181 120 349 158 326 131 320 100 397 104 440 84 342 84 240 162 211 206 171 203",
    "73 263 278 297 118 163 141 147 329 199 306 170 296 149 385 161 414 160 320 139 209 190 173 221 131 214",
]
ROOF = np.loadtxt(_ROOF).reshape(3, -1, 2)
ROOF_EDGES = [(0, 1), (0, 2), (2, 3), (3, 5), (1, 4), (6, 7), (7, 8), (6, 9), (10, 11), (11, 12)]


def run(bench):
    if not bench.data:
        return
    marks = {path.stem: np.loadtxt(path) for path in sorted((bench.data / "house").glob("*.txt"))}
    others = [frame for frame in marks if frame not in STORED]
    views = json.dumps([marks[frame].tolist() for frame in STORED])

    def errors(answers, field):
        found = [[(point["x"], point["y"]) for point in answer[field]] for answer in answers]
        return np.linalg.norm(np.array(found) - [marks[frame] for frame in others], axis=2)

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

    def poses(answers, landmarks):
        """By where each pose puts the landmarks."""

        def error(match, frame):
            seen = match["scale"] * landmarks @ np.transpose(match["rotation"][:2])
            return np.linalg.norm(seen + [match["translation"][axis] for axis in "xy"] - marks[frame], axis=1).mean()

        found = [(answer["matches"], frame) for answer, frame in zip(answers, others, strict=True)]
        means = np.array([error(matches[0], frame) for matches, frame in found if matches])
        right = means[means < 10]
        wrong = len(means) - len(right)
        return f"{len(right)} of {len(others)} posed, within {right.mean():.1f} px on average; {wrong} wrong"

    both = solid([np.vstack([marks[frame], corners]) for frame, corners in zip(STORED, ROOF, strict=True)])
    landmarks, roof = both[:30], both[30:]
    model = {"points": json.dumps(landmarks.tolist()), "edges": json.dumps(EDGES)}
    photos = [model | {"image": (bench.data / "house" / f"{frame}.png").read_bytes()} for frame in others]
    pairs = [json.dumps([[index, *marks[frame][index]] for index in (0, 2, 14)]) for frame in others]
    paired = [photo | {"pairs": each} for photo, each in zip(photos, pairs, strict=True)]
    bench.race(
        "match/alignment, three pairs", "match/alignment", paired, note=lambda answers: poses(answers, landmarks)
    )

    for name, points, edges in (("landmarks", landmarks, EDGES), ("roof", roof, ROOF_EDGES)):
        if bench.wants(title := f"match/alignment, searched, a model of the {name}"):
            model = {"points": json.dumps(points.tolist()), "edges": json.dumps(edges)}
            spent_s, answers = timed(bench.ours.each, "match/alignment", [photo | model for photo in photos])
            bench.row(title, spent_s * CORES / len(photos), note=poses(answers, landmarks))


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
