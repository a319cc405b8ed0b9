"""Template matching beside OpenCV's `matchTemplate`."""

import cv2
import numpy as np

from benchmarks.harness import timed
from benchmarks.inputs import SIZES, decode, jpeg, png, scene, zipped

ROUTE = "match/template"
ANY_ANGLE = {"min_angle": -180, "max_angle": 180}


def opencv(fields):
    """OpenCV 4 `matchTemplate`, upright."""
    image, template = (cv2.imdecode(np.frombuffer(fields[key], np.uint8), -1) for key in ("image", "template"))
    height, width = template.shape[:2]
    mask = template[..., 3] if template.shape[2:] == (4,) else None
    template = template if mask is None else template[..., :3]
    scores = cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED, mask=mask)
    if mask is not None:
        scores[~(scores < 1.001)] = 0  # it divides by zero over flat areas
    centres = []
    while len(centres) < int(fields.get("limit", 100)):
        _, best, _, (x, y) = cv2.minMaxLoc(scores)
        if best < 0.8:
            break
        centres.append({"x": x + (width - 1) / 2, "y": y + (height - 1) / 2})
        scores[max(y - height // 2, 0) : y + height // 2, max(x - width // 2, 0) : x + width // 2] = 0
    return {"matches": [{"center": centre} for centre in centres]}


def posed(size, side, colour=False, angle=0.0, scale=1.0, seed=0):
    """A request whose image was turned, shifted, relit and made noisy, and where the template's middle went."""
    rng, (width, height) = np.random.default_rng(seed), size
    image = scene(width, height, seed) if colour else cv2.cvtColor(scene(width, height, seed), cv2.COLOR_RGB2GRAY)
    spots = rng.integers((width // 4, height // 4), (3 * width // 4 - side, 3 * height // 4 - side), (20, 2))
    x, y = max(spots, key=lambda spot: np.diff(image[spot[1] :, spot[0] :][:side, :side].astype(int), axis=0).std())
    middle, shift = np.array([x, y]) + (side - 1) / 2, rng.uniform(-5, 5, 2)
    warp = cv2.getRotationMatrix2D(tuple(middle), angle, scale)
    warp[:, 2] += shift
    moved = cv2.warpAffine(image, warp, size, flags=cv2.INTER_LANCZOS4)
    moved = (0.9 * moved + 10 + rng.normal(0, 2, moved.shape)).clip(0, 255).astype(np.uint8)
    return {"image": jpeg(moved), "template": png(image[y : y + side, x : x + side])}, middle + shift


def race_poses(bench, title, make_cases, **options):
    def errors(answers):
        found = [[(match["center"]["x"], match["center"]["y"]) for match in answer["matches"]] for answer in answers]
        return [
            min(np.linalg.norm(np.reshape(centres, (-1, 2)) - truth, axis=1), default=np.inf)
            for centres, (_, truth) in zip(found, cases, strict=False)
        ]

    def note(*sides):
        ours, theirs = (np.max(errors(answers)) for answers in sides)
        return f"worst error {ours:.3f} px; peer " + (f"{theirs:.2f} px" if theirs < 2 else "misses")

    if bench.wants(title):
        cases = make_cases()
        bench.race(title, ROUTE, [request | options for request, _ in cases], opencv, note)


def counts(ours, theirs):
    return f"{len(ours[0]['matches'])} matches; peer {len(theirs[0]['matches'])}"


def page_of_text():
    page, rng = np.full((1080, 1920, 3), 255, np.uint8), np.random.default_rng(0)
    for y in range(20, 1080, 22):
        for x in range(8, 1850, 76):
            word = rng.choice(["open", "close", "total", "1024", "view", "Submit", "delete", "name"])
            cv2.putText(page, word, (x + int(rng.integers(12)), y), cv2.FONT_HERSHEY_PLAIN, 1, (20, 20, 20))
    return page


def stored(bench):
    image = cv2.cvtColor(scene(640, 480), cv2.COLOR_RGB2GRAY)
    for count in (30, 300):
        if bench.wants(title := f"train/template, {count} templates of 64 px"):
            corners = np.random.default_rng(0).integers(0, (576, 416), (count, 2))
            files = {f"{n}.png": png(image[y : y + 64, x : x + 64]) for n, (x, y) in enumerate(corners)}
            bench.ours.train("template", dataset=zipped({"0.png": files["0.png"]}))  # the first job starts the workers
            seconds, model = timed(bench.ours.train, "template", dataset=zipped(files))
            bench.row(title, seconds)
            bench.race(f"{title}: finding them all, 640×480", ROUTE, [{"image": jpeg(image), "model": model}])


def run(bench):
    full_hd = SIZES["1920×1080"]
    for (name, size), side in zip(SIZES.items(), (32, 64, 96, 200), strict=True):
        for colour in (False, True):
            title = f"Upright, {'colour' if colour else 'grey'}, {name}"
            race_poses(bench, title, lambda s=size, n=side, c=colour: [posed(s, n, c, seed=k) for k in range(2)])

    def turned(scales=(1, 1, 1, 1)):
        return [posed(full_hd, 128, angle=41 + 97 * k, scale=scale, seed=k) for k, scale in enumerate(scales)]

    race_poses(bench, "Any angle, grey, 1920×1080", turned, **ANY_ANGLE)
    race_poses(bench, "Any angle, best match only", turned, limit=1, **ANY_ANGLE)
    zooms = {"min_scale": 0.7, "max_scale": 1.4, "limit": 1}
    race_poses(bench, "Any angle, scale 0.7 to 1.4, best match only", lambda: turned((0.8, 1.3)), **ANY_ANGLE, **zooms)
    race_poses(bench, "Exhaustive, grey, 1920×1080", lambda: [posed(full_hd, 96)], search="exhaustive")

    request, _ = posed(full_hd, 96, colour=True)
    disc = cv2.circle(np.zeros((96, 96), np.uint8), (48, 48), 46, 255, cv2.FILLED)
    cutout = cv2.imencode(".png", np.dstack([decode(request["template"], colour=True)[..., ::-1], disc]))[1].tobytes()
    bench.race("Masked, colour, 1920×1080", ROUTE, [request | {"template": cutout}], opencv, counts)
    bench.race("Overlay, colour, 1920×1080", ROUTE, [request | {"output": "overlay"}])

    page = page_of_text()
    for name, image in (("colour", page), ("grey", page[..., 0].copy())):
        request = {"image": png(image), "template": png(image[50:68, 84:140]), "limit": 1000}
        bench.race(f"Every copy of a word on a screen of text, {name}", ROUTE, [request], opencv, counts)

    for name in ("3", "8") if bench.data else ():
        files = {"image": f"{name}-scene.jpg", "template": f"{name}-template.png"}
        request = {field: (bench.data / "parts" / file).read_bytes() for field, file in files.items()}
        bench.race(f"Parts scene {name}, any angle", ROUTE, [request | ANY_ANGLE], opencv, counts)
    stored(bench)
