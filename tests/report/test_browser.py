import shutil

import pytest

UNDRAWN = """async () => {
    const blank = [];
    for (const image of document.images) {
        await image.decode();
        const canvas = new OffscreenCanvas(48, 48).getContext("2d");
        canvas.drawImage(image, 0, 0, 48, 48);
        const colours = new Set(new Uint32Array(canvas.getImageData(0, 0, 48, 48).data.buffer));
        if (colours.size < 2 || image.getBoundingClientRect().width < 40) blank.push(image.alt);
    }
    return blank;
}"""


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize(
    ("report", "label"), [("study_report", "<b>x</b>"), ("single_report", "<i>middling")]
)
def test_a_report_stands_alone(browser, request, tmp_path, report, label):
    path = tmp_path / "alone.html"
    shutil.copy(request.getfixturevalue(report), path)
    page, problems, requests = browser.new_page(), [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(path.as_uri())

    assert page.locator("img[src^='data:image/png']").count() > 20
    assert page.locator("img[src^='data:image/svg']").count() > 4
    assert label in page.locator(".heat").first.inner_text()
    assert page.locator("b:text-is('x'), script, h4 i").count() == 0
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate(UNDRAWN) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.querySelectorAll('nav a')].every(a => document.querySelector(a.hash))")
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    page.close()
