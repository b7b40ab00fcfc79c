import os
import shutil

import pytest
import shown_results as shown

import physrc

QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
# Elements that reach beyond the window, or whose content reaches beyond them.
OVERFLOWING = """() => [...document.querySelectorAll("html, body, body *")].filter(each =>
    each.getBoundingClientRect().right > innerWidth + 0.5
    || (each.clientWidth && each.scrollWidth > each.clientWidth + 1)
).map(each => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Open a result's report offline, and check what must hold for every report."""
    context = browser.new_context(offline=True)

    def open_report(res):
        path, page, complaints, requests = physrc.report(res, tmp_path / "a.html"), context.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        for width, media in ((1200, "screen"), (850, "screen"), (670, "print"), (320, "screen")):
            page.set_viewport_size({"width": width, "height": 700})
            page.emulate_media(media=media)
            assert page.evaluate(OVERFLOWING) == [], width
        assert page.evaluate(
            "document.images.length && [...document.images].every(each => each.naturalWidth)"
        )
        assert complaints == []
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert path.stat().st_size < 3e6
        return page

    yield open_report
    context.close()


def test_a_real_recording(opened, shared_data):
    path = next((shared_data / "nanowire").glob("011_*"))
    page = opened(physrc.analyze(physrc.load(path, input="8_V[V]", nodes="*_V[V]", exclude="17_V[V]")))
    assert page.inner_text("h1").startswith("Capacity of at least 4.")
    assert page.locator("section").evaluate_all("all => all.map(each => each.id).filter(Boolean)") == [
        *("answer", "findings", "table", "methods")
    ]
    assert page.locator("figcaption").count() == page.locator("img").count() == 16
    assert "--exclude '17_V[V]'" in page.inner_text("#command")


@pytest.mark.parametrize("case", [shown.pure_noise, shown.one_node, shown.many_nodes])
def test_unusual_results(opened, case):
    words = opened(case()).inner_text("body").lower().split()
    assert not {"nan", "inf", "-inf", "none", "nan%"} & set(words)


@pytest.mark.parametrize("case", [shown.known, shown.tasks, shown.comparison, shown.sweep])
def test_names_stay_text(opened, case):
    page = opened(case())
    assert page.locator("#x, b, script").count() == 0
    text = page.inner_text("body")
    assert all(name in text for name in shown.AWKWARD[:3])


def test_the_table_can_be_saved_from_the_page(opened, tmp_path):
    forecast = physrc.predict(shown.known(), [4, 16])
    page = opened(forecast)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert download.value.path().read_bytes() == physrc.report(forecast, tmp_path / "a.csv").read_bytes()
