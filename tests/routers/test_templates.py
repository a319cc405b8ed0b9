import numpy as np

from tests.vision.match.scenes import button, pasted, white

SAVE, QUIT = button("#1a7f37", "Save"), button("#cf222e", "Quit")
SCREEN = pasted(white(), (SAVE, 20, 40), (QUIT, 250, 170))


def test_templates_are_labelled_by_file_name(api):
    answer = api.call("match/template", image=SCREEN, template=[("save.png", SAVE), ("quit.png", QUIT)])
    found = {match["label"]: (match["box"]["x"], match["box"]["y"], match["score"]) for match in answer["matches"]}
    assert found == {"save": (20, 40, 1), "quit": (250, 170, 1)}


def test_a_match_within_a_roi_is_in_the_whole_images_coordinates(api):
    (match,) = api.call("match/template", image=SCREEN, template=QUIT, roi="200,150,200,90")["matches"]
    assert match["center"] == {"x": 297.5, "y": 184.5}
    assert match["box"] == {"x": 250, "y": 170, "width": 96, "height": 30}
    assert [(c["x"], c["y"]) for c in match["corners"]] == [(250, 170), (345, 170), (345, 199), (250, 199)]


def test_alpha_is_the_mask(api):
    alpha = np.full(SAVE.shape[:2], 255, np.uint8)
    alpha[:, 48:] = 0
    half_wrong = np.dstack([pasted(SAVE, (QUIT, 48, 0)), alpha])
    (match,) = api.call("match/template", image=SCREEN, template=half_wrong)["matches"]
    assert (match["box"], match["score"]) == ({"x": 20, "y": 40, "width": 96, "height": 30}, 1)


def test_the_overlay_marks_a_match_or_else_the_near_miss(api):
    for template in (SAVE, button("#9a9a9a", "Save")):
        changed = (api.call("match/template", image=SCREEN, template=template, output="overlay") != SCREEN).any(axis=2)
        assert changed[69, 30:110].all()
        assert not changed[100:].any()


def test_swapped_files_are_refused_with_the_fix(api):
    status, detail = api.refusal("match/template", image=SAVE, template=SCREEN)
    assert status == 422
    assert "400×240" in detail
    assert "swap" in detail
