import cv2
import numpy as np
import pytest

from tests.pictures import corner_error, corners, photographed, poster
from tests.support import encode, zipped

SLANTED = [(130, 60), (370, 95), (340, 300), (105, 250)]
LOGO = cv2.circle(np.zeros((100, 100), np.uint8), (50, 50), 20, 255, -1)


def photo_of(picture):
    return photographed((picture, SLANTED))


def found(api, gallery, image, **options):
    return api.call("match/gallery", image=image, model=gallery, **options)["matches"]


@pytest.fixture(scope="module")
def card(api):
    files = {f"poster-{seed}.png": poster(seed) for seed in range(6)}
    return api.train("gallery", dataset=zipped(files | {"logo.png": LOGO}))


@pytest.fixture
def gallery(api, card, request):
    """A copy, by export and import, that a test may change."""
    name = request.node.name[:60]
    api.call(f"models/{name}", "PUT", file=api.call(f"models/{card['name']}/file", "GET"))
    return name


def test_the_card_says_what_was_left_out_and_how_well_it_does(api, card):
    assert api.call(f"models/{card['name']}", "GET")["examples"] == 6
    assert card["quality"]["simulated_top1"] == 1
    assert "logo.png" in card["notes"][0]
    assert "match/template" in card["notes"][0]


def test_a_photo_is_named_and_placed_and_a_stranger_is_not(api, gallery):
    (match,) = found(api, gallery, photo_of(poster(3)))
    assert (match["id"], match["label"], match["metadata"]) == ("poster-3.png", "poster-3", None)
    assert corner_error(match, SLANTED) < 1.5
    assert found(api, gallery, photo_of(poster(50))) == []


def test_a_large_jpeg_is_answered_in_its_own_pixels(api, gallery):
    large = cv2.resize(photo_of(poster(3)), None, fx=8, fy=8)
    (match,) = found(api, gallery, encode(large, "JPEG"))
    outline = np.multiply(SLANTED, 8) + 3.5
    assert corner_error(match, outline) < 8
    assert np.abs(cv2.perspectiveTransform(corners(poster(3))[None], np.array(match["homography"])) - outline).max() < 8


def test_every_object_in_a_photo_is_named(api, gallery):
    places = [(1, (10, 10)), (1, (260, 20)), (4, (150, 190))]
    photo = photographed(*((poster(seed), corners(poster(seed)) * 0.75 + place) for seed, place in places))
    assert sorted(match["label"] for match in found(api, gallery, photo)) == ["poster-1", "poster-1", "poster-4"]


def test_a_mirror_image_is_named_only_when_asked_for(api, gallery):
    photo = photo_of(poster(2))[:, ::-1]
    assert found(api, gallery, photo) == []
    assert [match["label"] for match in found(api, gallery, photo, mirrored=True)] == ["poster-2"]


def test_a_stranger_that_shares_a_banner_is_not_named(api, gallery):
    stranger = poster(50)
    stranger[:35] = poster(1)[:35]
    assert found(api, gallery, photo_of(stranger)) == []
    assert found(api, gallery, photo_of(stranger), threshold=0)[0]["label"] == "poster-1"


def test_of_two_editions_only_the_right_one_is_named(api, gallery):
    edition = poster(1)
    edition[150:] = poster(51)[150:]
    api.call(f"models/{gallery}/examples", image=edition, label="edition")
    assert [match["label"] for match in found(api, gallery, photo_of(edition))] == ["edition"]
    assert [match["label"] for match in found(api, gallery, photo_of(poster(1)))] == ["poster-1"]


def test_an_empty_gallery_is_filled_and_emptied_and_each_change_counts_at_once(api):
    name, photo = api.train("gallery")["name"], photo_of(poster(7))
    assert found(api, name, photo) == []
    api.call(f"models/{name}/examples", image=poster(7), label="seven", id="sku/7", metadata='{"price": 12}')
    (match,) = found(api, name, photo)
    assert (match["id"], match["label"], match["metadata"]) == ("sku/7", "seven", {"price": 12})
    assert api.refusal(f"models/{name}/examples", image=poster(8), label="eight", id="sku/7")[0] == 409
    api.call(f"models/{name}/examples", image=poster(8), label="eight", id="sku/7", replace=True)
    assert found(api, name, photo) == []
    assert found(api, name, photo_of(poster(8)))[0]["label"] == "eight"
    api.call(f"models/{name}/examples/sku/7", "DELETE")
    assert found(api, name, photo_of(poster(8))) == []
    assert api.call(f"models/{name}/examples", "GET")["total"] == 0


def test_a_plain_logo_is_refused_at_enrolment(api, gallery):
    status, detail = api.refusal(f"models/{gallery}/examples", image=LOGO, label="logo")
    assert status == 422
    assert "match/template" in detail


def test_evaluation_counts_right_wrong_missed_and_strangers(api, gallery):
    shown = {"poster-0/a": 0, "poster-1/a": 1, "poster-2/a": 3, "poster-4/a": 50, "other/a": 51, "other/b": 5}
    dataset = zipped({f"{path}.png": photo_of(poster(seed)) for path, seed in shown.items()})
    report = api.result(f"models/{gallery}/evaluate", dataset=dataset)
    assert [report[share] for share in ("top1", "wrong", "missed", "strangers_named")] == [0.5, 0.25, 0.25, 0.5]
    assert [mistake["image"] for mistake in report["worst_mistakes"]][2:] == ["poster-4/a.png"]


def test_a_gallery_outlives_the_vocabulary_that_it_was_made_with(api):
    words = api.train("vocabulary", dataset=zipped({f"{seed}.png": poster(seed, 480, 400) for seed in range(20, 24)}))
    name = api.train("gallery", dataset=zipped({"one.png": poster(1)}), vocabulary=words["name"])["name"]
    api.call(f"models/{words['name']}", "DELETE")
    api.call(f"models/{name}/examples", image=poster(2), label="two")
    assert [found(api, name, photo_of(poster(seed)))[0]["label"] for seed in (1, 2)] == ["one", "two"]
