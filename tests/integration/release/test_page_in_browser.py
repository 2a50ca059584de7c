"""The index's page in Chromium: from a file and a server, by keyboard, on a phone, and without JavaScript."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from rockwheel.release.test_records import Counts
from support.nights import label, publish_night, record_test, torch_version
from support.runs import rockwheel
from support.servers import serving

MARKUP = "</script></pre><img src=x onerror=alert(1)>{{ 7*7 }}&amp;größer"
PREFIX = "some team/$wheels"


@pytest.fixture(scope="module")
def site(host, tmp_path_factory):
    """Publish three nights under a prefix. The last is yanked. Python 3.13 has only the first, for gfx1201."""
    root = tmp_path_factory.mktemp("site")
    out = root / PREFIX
    publish_night(host, out, 1)
    publish_night(host, out, 1, tag="cp313-cp313-win_amd64", targets=("gfx1201",), record=False)
    wheel = publish_night(host, out, 2, tools={"clang-cl": MARKUP})
    record_test(wheel, "gfx1201", "AMD Radeon RX 9070 XT", counts=Counts(passed=120))
    wheel = publish_night(host, out, 3, tools={"clang-cl": "x" * 200})
    record_test(wheel, "gfx1201", MARKUP, "failed")
    record_test(wheel, "gfx1100", "", "incomplete")
    rockwheel("index", out, "--yank", torch_version(3), "--reason", MARKUP)
    with serving(root) as server:
        yield {"http": f"{server}/some%20team/$wheels/", "file": (out / "index.html").as_uri()}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("needs Chromium (on Debian: apt-get install chromium)")
    flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def open_page(browser, site):
    """Provide a function that opens the page. Afterwards, check that it loaded nothing else and had no error."""
    contexts, troubles = [], []

    def note_message(message):
        # On pip's own pages, the browser asks the server for an icon.
        if not message.location["url"].endswith("/favicon.ico"):
            troubles.append(message.text)

    def open_it(scheme="http", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", note_message)
        page.on("pageerror", troubles.append)
        page.on("request", lambda request: request.is_navigation_request() or troubles.append(request.url))
        page.goto(site[scheme])
        return page

    yield open_it
    for context in contexts:
        context.close()
    assert troubles == []


def commands(page):
    return page.locator("pre:visible").all_inner_texts()


def pasted(page):
    """Return what is on the clipboard, by pasting it as a user would."""
    field = page.get_by_label("Address of AMD's package index")
    field.clear()
    field.press("Control+V")
    return field.input_value()


def open_everything(page):
    page.select_option("#card", label="Radeon RX 9070 XT")
    page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")


@pytest.mark.parametrize("scheme", ["http", "file"])
def test_a_card_and_a_python_give_commands_for_the_pages_own_address(open_page, site, scheme):
    page = open_page(scheme)
    assert commands(page) == []
    page.get_by_label("Graphics card").select_option(label="Radeon RX 7900 XTX")
    expect(page.locator("#notice")).to_have_text("This card has no wheels for Python 3.13. Choose 3.12.")
    page.get_by_label("Python").select_option("3.12")
    index = site[scheme].removesuffix("index.html").replace("$", "%24") + "simple/"
    version, vision = torch_version(2), f'"torchvision==0.29+{label(2)}"'
    own = [
        f'"{name}=={version}"' for name in ("torch", "amd-torch-device-gfx1100", "amd-torch-device-gfx110x")
    ]
    assert commands(page) == [
        f'pip install --force-reinstall --no-deps --index-url "{index}" {" ".join(own)} {vision}',
        f'pip install --pre --index-url %ROCM_INDEX% "torch[device-gfx1100]=={version}" {vision}',
    ]
    page.get_by_label("Installer").select_option(label="uv")
    page.get_by_label("Address of AMD's package index").fill('https://amd.invalid/a" & $(b)')
    assert commands(page)[1].startswith(
        'uv pip install --pre --index-url "https://amd.invalid/a%22%20&%20%24(b)" '
    )
    page.get_by_role("link", name="torch's files").first.click()
    expect(page.locator("a[data-yanked]")).to_have_attribute("data-yanked", MARKUP)
    page.go_back()
    expect(page.locator("pre:visible").first).to_contain_text("amd-torch-device-gfx1100")


@pytest.mark.parametrize("has_clipboard_api", [True, False])
def test_the_keyboard_alone_picks_copies_and_opens(open_page, has_clipboard_api):
    page = open_page()
    if not has_clipboard_api:
        page.evaluate("delete Navigator.prototype.clipboard")
    for key in ("Tab", "End", "Tab", "ArrowUp", "Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_text("Copied")
    expect(page.locator(":focus")).to_have_css("outline-style", "solid")
    expect(page.locator(".offer:visible")).to_contain_text("Passed on AMD Radeon RX 9070 XT")
    first_command = commands(page)[0]
    for key in ("Tab", "Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    assert [night.get_attribute("open") for night in page.locator(".night").all()] == [None, "", None]
    assert pasted(page) == first_command


def test_without_javascript_every_command_can_be_reached(open_page):
    page = open_page(java_script_enabled=False)
    expect(page.locator("select:visible, button:visible")).to_have_count(0)
    page.locator(".card > summary", has_text="9070 XT").press("Enter")
    first_commands = commands(page)[::2]
    assert [re.search(r'"%WHEEL_INDEX%" "torch==(.+?)"', line)[1] for line in first_commands] == [
        torch_version(2),
        torch_version(1),
    ]
    expect(page.get_by_text("set WHEEL_INDEX=").locator("visible=true")).to_have_count(2)
    page.get_by_role("link", name="this index").first.click()
    expect(page.get_by_role("link", name="torch", exact=True)).to_be_visible()


def test_text_from_a_flag_and_from_records_stays_text(open_page):
    page = open_page()
    open_everything(page)
    yanked_night = page.locator(".night").first
    expect(yanked_night.locator(".yank")).to_contain_text(f"Reason: {MARKUP}")
    expect(yanked_night).to_contain_text(f"Failed on {MARKUP} (gfx1201)")
    expect(yanked_night).to_contain_text(f"tool clang-cl {MARKUP} →")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert label(3) not in "".join(page.locator("pre").all_text_contents())


COLOURS_OF_ALL_TEXT = """() => [...document.querySelectorAll("main *")]
    .filter((element) => element.checkVisibility() && element.textContent.trim())
    .map((element) => {
        let behind = element;
        while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
        return [getComputedStyle(element).color, getComputedStyle(behind).backgroundColor];
    })"""


def luminance(colour):
    """Return WCAG's relative luminance of a colour such as `rgb(1, 2, 3)`."""
    channels = [int(number) / 255 for number in re.findall(r"\d+", colour)]
    red, green, blue = (
        level / 12.92 if level <= 0.04045 else ((level + 0.055) / 1.055) ** 2.4 for level in channels
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_phone_shows_all_of_it_legibly(open_page, theme):
    page = open_page(color_scheme=theme, is_mobile=True, viewport={"width": 320, "height": 640})
    open_everything(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert (
        min(control.bounding_box()["height"] for control in page.locator("select, button:visible").all())
        >= 44
    )
    pairs = {tuple(pair) for pair in page.evaluate(COLOURS_OF_ALL_TEXT)}
    assert len(pairs) > 5
    for pair in pairs:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (luminance(background) < 0.5) == (theme == "dark")
