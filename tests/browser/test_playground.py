"""The playground's flows, in headless Chromium. Set SCREENSHOTS to a folder to keep a picture of each."""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.planted import cover, silhouette, target
from tests.support import encode, running
from tests.vision.detect.viola_jones.made_up import DARK_SQUARE_XML

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running(tmp_path_factory.mktemp("data")) as api:
        yield api


@pytest.fixture
def page(browser, service, request):
    page, faults = browser.new_page(base_url=str(service.http.base_url), viewport={"width": 1360, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or sent.url.startswith("data:") or faults.append(sent))
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{request.node.name}.png")
    page.close()
    assert not faults


def upload(page, button, files):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).first.click()
    chooser.value.set_files([{"name": name, "mimeType": "", "buffer": encode(file)} for name, file in files.items()])


def drag(page, box, size):
    canvas = page.locator(".stage canvas")
    canvas.scroll_into_view_if_needed()
    frame = canvas.bounding_box()
    scale = min(frame["width"] / size[0], frame["height"] / size[1], 4)

    def on_screen(x, y):
        return frame["x"] + frame["width"] / 2 + (x - size[0] / 2) * scale, frame["y"] + frame["height"] / 2 + (
            y - size[1] / 2
        ) * scale

    page.mouse.move(*on_screen(box[0], box[1]))
    page.mouse.down()
    page.mouse.move(*on_screen(box[0] + box[2], box[1] + box[3]), steps=2)
    page.mouse.up()


def says(page, text):
    expect(page.get_by_role("status").filter(has_text=text)).to_be_visible()


def test_a_sample_runs_and_a_changed_option_runs_it_again(page):
    page.goto("/")
    page.get_by_role("button", name="Portrait").click()
    says(page, "detections: 1")
    page.get_by_label("threshold").fill("7")
    says(page, "less than or equal to 1")
    page.get_by_label("threshold").fill("")
    page.get_by_role("button", name="Set roi").click()
    drag(page, (20, 300, 200, 150), (512, 512))
    says(page, "detections: 0")
    assert [int(part) for part in page.get_by_label("roi", exact=True).input_value().split(",")] == pytest.approx(
        [20, 300, 200, 150], abs=1
    )
    page.get_by_label("roi", exact=True).fill("")
    says(page, "detections: 1")


def test_cutting_a_template_from_the_image(page):
    page.goto("/")
    page.get_by_role("button", name="Screen").click()
    says(page, "matches: 3")
    drag(page, (620, 174, 110, 36), (780, 470))
    says(page, "matches: 2")


def test_the_curl_and_python_that_it_shows_really_run(page, tmp_path):
    name = 'it\'s $(a); "b",é.png'
    (tmp_path / name).write_bytes(encode(target(0)[0]))
    page.goto("/")
    upload(page, "Choose a file", {name: target(0)[0]})
    page.get_by_label("Job").select_option("detect/circles")
    page.get_by_label("output", exact=True).select_option("json")
    says(page, "circles:")
    answers = []
    for tab, program in (("curl", ["sh", "-c"]), ("Python", [sys.executable, "-c"])):
        page.get_by_role("button", name=tab).click()
        code = page.locator("pre").inner_text().replace("print(answer.json())", "print(answer.text)")
        answers.append(
            json.loads(subprocess.run([*program, code], cwd=tmp_path, capture_output=True, check=True).stdout)
        )
    assert answers[0] == answers[1] and answers[0]["circles"]


@pytest.mark.parametrize("event", ["drop", "paste"])
def test_a_dropped_or_pasted_tiff_is_shown(page, event):
    page.goto("/")
    says(page, "Waiting for an image")
    page.evaluate(
        """([text, type]) => {
          const data = new DataTransfer();
          data.items.add(new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))], "scan.tif"));
          const options = { bubbles: true, dataTransfer: data, clipboardData: data };
          const Event = type === "drop" ? DragEvent : ClipboardEvent;
          document.querySelector(".stage").dispatchEvent(new Event(type, options));
        }""",
        [base64.b64encode(encode(cover(0), "TIFF")).decode(), event],
    )
    expect(page.locator("pre")).to_contain_text('"width": 320, "height": 240')


def test_every_route_has_a_form_that_runs_or_says_what_it_needs(page, service):
    page.goto("/")
    page.get_by_role("button", name="Coins").click()
    says(page, "circles:")
    paths = service.http.get("/openapi.json").json()["paths"]
    routes = page.get_by_label("Job").locator("option").all_inner_texts()
    assert {f"/v1/{route}" for route in routes} == {
        p for p in paths if "post" in paths[p] and "{" not in p and "train" not in p
    }
    for route in routes:
        page.get_by_label("Job").select_option(route)
        expect(page.locator(".work .status")).not_to_contain_text("Working")
        text = page.locator(".work .status").inner_text()
        assert "compute" in text or "Waiting for" in text or "template" in text or "reference" in text, (route, text)


def test_from_twenty_unlabelled_photos_to_a_working_detector(page):
    photos = [target(seed) for seed in range(20)]
    page.goto("/#teach")
    upload(page, "Add photos", {f"{seed}.png": image for seed, (image, _) in enumerate(photos)})
    page.get_by_label("Label", exact=True).fill(MARKUP)
    for seed, (_, box) in enumerate(photos):
        expect(page.get_by_title(f"{seed}.png", exact=True)).to_have_attribute("aria-pressed", "true")
        drag(page, box, (200, 150))
        page.get_by_role("button", name="Next").click()
    page.get_by_label("name", exact=True).fill("targets")
    page.get_by_role("button", name="Train").click()
    says(page, "targets is ready")
    expect(page.locator(".report img")).to_be_visible()
    expect(page.locator(".tag")).to_have_text(MARKUP)
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/teach.png", full_page=True)
    page.get_by_role("button", name="Try it").click()
    says(page, "detections: 1")


def test_sorting_photos_into_labels_gives_a_classifier(page):
    page.goto("/#teach")
    page.get_by_label("Method").select_option("train/classifier")
    labels = ("star", "square")
    upload(page, "Add photos", {f"{label}{seed}.png": silhouette(label, seed) for label in labels for seed in range(6)})
    page.get_by_role("button", name="Train").click()
    says(page, "Label or remove 12 photos")
    for label in labels:
        page.get_by_label("Label", exact=True).fill(label)
        for seed in range(6):
            page.get_by_title(f"{label}{seed}.png").click()
    page.get_by_role("button", name="Train").click()
    says(page, "my-model is ready")
    expect(page.locator(".report img")).to_be_visible()
    page.get_by_role("button", name="Try it").click()
    says(page, "label: star")


def test_models_are_imported_exported_and_deleted(page):
    page.goto("/#models")
    upload(page, "Import…", {"dark square.xml": DARK_SQUARE_XML})
    page.keyboard.press("Enter")
    card = page.get_by_role("article", name="dark-square")
    with page.expect_download() as download:
        card.get_by_role("button", name="Export").click()
    assert Path(download.value.path()).read_bytes().startswith(b"PK")
    card.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(card).to_have_count(0)
    expect(page.get_by_role("article", name="general-eigenfaces").locator("img")).to_be_visible()


def test_it_asks_for_the_key_and_works_by_keyboard_on_a_phone(page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 844})
    with running(tmp_path, api_key="secret") as keyed:
        page.goto(str(keyed.http.base_url))
        for key, hint in (("wrong", "KEENSIGHT_API_KEY"), ("secret", "That key was refused")):
            expect(page.get_by_role("dialog")).to_contain_text(hint)
            page.keyboard.type(f"{key}\n")
        says(page, "Waiting for an image")
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == "Portrait":
                break
        page.keyboard.press("Enter")
        says(page, "detections: 1")
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_api_browser_uploads_a_file_with_no_other_host(page):
    page.goto("/docs#/detect/detect_faces")
    expect(page.get_by_role("button", name="Authorize", exact=True)).to_be_visible()
    page.locator("input[type=file]").set_input_files("app/web/static/samples/astronaut.jpg")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"label": "face"')
