import csv
import io
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import psfkit
from psfkit.api.layout import upright
from psfkit.app.web.shelf import Shelf

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def server(home):
    (home / "tmp").mkdir()
    places = {"TMPDIR": str(home / "tmp"), "PSFKIT_STORE": str(home / "store")}
    command = [sys.executable, "-m", "psfkit", "serve", "--port", "0"]
    with subprocess.Popen(
        command, env=os.environ | places, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stderr.readline().split()[1]
        finally:
            process.send_signal(signal.SIGHUP)
        assert "Traceback" not in process.stderr.read()
    assert not list((home / "tmp").glob("psfkit-*"))


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server, trust_env=False, timeout=60) as client:
        yield client


def sent(client, path):
    return client.post("api/files", params={"name": path.name}, content=path.read_bytes()).json()[
        "token"
    ]


def outcome(client, token):
    while not (job := client.get(f"api/jobs/{token}").json())["over"]:
        pass
    return job


def ordered(client, kind, **fields):
    return outcome(client, client.post(f"api/jobs/{kind}", json=fields).json()["token"])


def picture(data):
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_are_refused(client, headers):
    assert client.post("api/files?name=a", content=b"a").status_code == 200
    assert client.post("api/files?name=a", content=b"a", headers=headers).status_code == 403


def test_no_request_names_a_path(client, tmp_path, soft, home):
    psfkit.write(tmp_path / "own.png", soft)
    for path in ("..%2fserver.py", "server.py", "api/files/..%2f..%2fa", "docs"):
        assert client.get(path).status_code in (400, 404)
    assert "no longer here" in ordered(client, "download", photo=str(tmp_path / "own.png"))["error"]
    client.post("api/files", params={"name": "../../../out.txt"}, content=b"a")
    assert not list(home.rglob("out.txt"))


def test_what_is_too_large_is_refused(client):
    assert client.post("api/jobs/check", content=iter([bytes(1 << 19)] * 3)).status_code == 413


@pytest.mark.parametrize("turn", [1, 3, 6, 7])
def test_a_preview_is_the_part_of_the_upright_result_that_was_asked_for(
    turn, client, soft, tmp_path
):
    psfkit.write(path := tmp_path / "a.png", replace(psfkit.Photo(soft), orientation=turn))
    result = ordered(
        client, "preview", photo=sent(client, path), centre=[1, 0], size=[100, 60], method="fast"
    )["result"]
    whole = upright(psfkit.correct(psfkit.read(path), method="fast")).pixels
    assert result["size"] == list(whole.shape[1::-1])
    assert (
        np.abs(
            picture(client.get(f"api/files/{result['after']}").content)
            - whole[:60, -100:].astype(int)
        ).max()
        <= 1
    )


def test_long_work_is_cancelled(client, soft, tmp_path):
    psfkit.write(path := tmp_path / "a.jpg", np.tile(soft, (6, 6, 1)))
    token = client.post(
        "api/jobs/download", json={"photo": sent(client, path), "deglare": True}
    ).json()["token"]
    while not client.get(f"api/jobs/{token}").json()["share"]:
        time.sleep(0.01)
    client.delete(f"api/jobs/{token}")
    job = outcome(client, token)
    assert job["error"] == "cancelled" and job["share"] < 1


@pytest.fixture(scope="module")
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as tool:
        yield lambda *flags: tool.chromium.launch(executable_path=path, args=[*FLAGS, *flags])


@pytest.fixture
def visit(server, chromium):
    """Open a page; afterwards, check that no script failed and nothing came from elsewhere."""
    browsers, faults = [], []

    def visit(name, ratio=1):
        browsers.append(chromium(f"--force-device-scale-factor={ratio}", "--window-size=701,603"))
        page = browsers[-1].new_page(no_viewport=True)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("request", lambda one: one.url.startswith((server, "data:")) or faults.append(one))
        page.goto(server + name)
        return page

    yield visit
    for browser in browsers:
        browser.close()
    assert not faults


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_text(button, exact=True).click()
    return download.value


def as_file(name, pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return {"name": name, "mimeType": "image/png", "buffer": file.getvalue()}


def test_photos_are_dropped_compared_and_downloaded(visit, soft):
    page, broken = visit(""), {"name": MARKUP + ".jpg", "mimeType": "image/jpeg", "buffer": b"no"}
    page.set_input_files("#photos", [broken, as_file("été.png", soft)])
    expect(page.get_by_role("alert")).to_contain_text(MARKUP + ".jpg: is not a JPEG")
    page.select_option("#current", "été.png")
    expect(page.locator("#psfs")).to_be_visible()
    views = []
    for share in ("0", "100"):
        page.fill("#split", share)
        views.append(
            np.abs(
                np.diff(picture(page.locator("#compare").screenshot()).astype(int), axis=0)
            ).mean()
        )
    assert views[0] > 1.1 * views[1]
    page.fill("#strength", "0.5")
    result = saved(page, "Download")
    assert result.suggested_filename == "été_psfkit.png"
    assert (
        np.abs(
            psfkit.read(result.path()).pixels - psfkit.correct(soft, strength=0.5).astype(int)
        ).max()
        <= 1
    )


def test_a_lens_goes_from_a_chart_to_a_stored_profile(visit, charts, chart_light, home):
    page = visit("lens")
    assert saved(page, "Download the chart").path().read_bytes().startswith(b"%PDF")
    page.fill("#lens", MARKUP)
    page.set_input_files("#shots", as_file("chart.png", charts.srgb(chart_light)))
    expect(page.frame_locator("#report").locator("body")).to_contain_text(MARKUP)
    assert (
        charts.error(psfkit.Profile.load(saved(page, "Save the profile").path()).kernels()) < 0.05
    )
    page.click("#keep")
    expect(page.locator("#kept")).to_contain_text("Stored as")
    assert len(list((home / "store").glob("*.psf"))) == 1


def prescribe(page):
    page.focus("[name=sphere]")
    for text, key in (("\u22122,75", "Tab"), ("-0.50", "Tab"), ("90", "Enter")):
        page.keyboard.type(text)
        page.keyboard.press(key)
    expect(page.locator("#notes")).to_contain_text("without glasses")


@pytest.mark.parametrize("ratio", [1, 1.5, 2])
def test_text_for_an_eye_is_shown_pixel_for_pixel(visit, client, ratio):
    page = visit("eye", ratio)
    assert page.evaluate("devicePixelRatio") == ratio
    page.fill("#size", "100")
    assert page.locator("#card").bounding_box()["height"] * ratio == pytest.approx(337, abs=1)
    prescribe(page)
    page.press("#read", "Enter")
    expect(page.get_by_alt_text("Made for your eye")).to_be_visible()
    made, screen = (
        picture(client.get(page.get_attribute("#image", "src")).content),
        picture(page.screenshot()),
    )
    assert made.std() > 20 and screen.shape[1] - made.shape[1] <= 2
    assert np.array_equal(screen[: made.shape[0], : made.shape[1]], made)
    page.keyboard.press("Space")
    expect(page.get_by_alt_text("Untreated")).to_be_visible()


def test_an_eye_is_tuned_and_the_study_taken_by_keyboard(visit):
    page = visit("eye")
    prescribe(page)
    page.press("#tune", "Enter")
    for number, key in enumerate("10000", 1):
        expect(page.get_by_alt_text(f"Round {number}")).to_be_visible()
        page.keyboard.press(key)
    expect(page.locator("#stage")).to_be_hidden()
    assert page.input_value("[name=sphere]") in ("-2.25", "-3.25")
    page.fill("#pairs", "2")
    page.fill("#participant", "=1+1")
    page.press("#study", "Enter")
    for number, key in enumerate(["ArrowRight", "1"], 1):
        expect(page.get_by_alt_text(f"Pair {number}")).to_be_visible()
        page.keyboard.press(key)
    rows = list(csv.DictReader(saved(page, "Save the answers").path().read_text().splitlines()))
    assert [row["choice"] for row in rows] == ["right", "left"]
    assert not rows[0]["participant"].startswith("=") and "/" not in rows[0]["image"]


def test_the_shelf_keeps_whole_files_and_drops_the_least_recently_used(tmp_path, monkeypatch):
    monkeypatch.setattr("psfkit.app.web.shelf.MOST_BYTES", 25)
    shelf, items = Shelf(tmp_path), []
    for name in "abc":
        with shelf.new(name) as item:
            item.path.write_bytes(bytes(10))
        items.append(item)
        assert shelf[items[0].token].name == "a"
    with pytest.raises(ZeroDivisionError), shelf.new("d") as item:
        item.path.write_bytes(bytes(1 // 0))
    assert {path.name for path in tmp_path.iterdir()} == {items[0].token, items[2].token}


def test_answers_to_a_file_that_is_no_sheet_name_it(client, tmp_path):
    (path := tmp_path / "a.csv").write_text('"' + 200_000 * "a")
    job = ordered(client, "answers", sheet=sent(client, path), choices=["left"])
    assert job["error"].startswith("a.csv: is not the sheet")
