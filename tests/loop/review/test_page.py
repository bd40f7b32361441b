"""Whole jobs on the review page, in a real browser."""

import pytest
from playwright.sync_api import expect
from support.lora_sets import varied
from support.tokenizer import save_tokenizer

import recap

HOSTILE = '<img src=x onerror=alert(1)> {{ 7*7 }} </textarea> "it\'s"'


@pytest.fixture
def visit(browser, start):
    problems = []

    def open_page(folder, **options):
        address = start(folder, **options).address
        page = browser.new_page(viewport={"width": 1300, "height": 800})
        page.on("pageerror", problems.append)
        page.on("console", lambda said: "409" in said.text or problems.append(said.text))
        page.on("request", lambda r: r.url.startswith(address[:22]) or problems.append(r.url))
        page.goto(address)
        page.wait_for_selector(".tile")
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert problems == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        page.wait_for_selector("body[data-busy='0']")


def caption(folder, key):
    return (folder / f"{key}.txt").read_text()


def test_a_set_is_made_ready_by_keyboard_alone(tmp_path, make_set, visit):
    captions = [*varied("sks", "red scarf", size=8), "sks, The image shows a red scarf.", None]
    folder = make_set(captions)
    page = visit(folder, trigger="sks", encoder=f"{save_tokenizer(tmp_path)}:16")
    expect(page.locator("#verdict")).to_contain_text("2 critical")
    press(page, "j", "Enter", "e")
    page.keyboard.type("sks, red scarf, " + "goat " * 12)
    expect(page.locator("#count.bad")).to_contain_text("20 of 16 tokens")
    press(page, "Control+a")
    page.keyboard.type("sks, red scarf, a goat")
    press(page, "Enter", "j", "a")
    assert caption(folder, "009") == "sks, red scarf, a goat"
    assert caption(folder, "008").lower() == "sks, a red scarf."
    press(page, "z")
    assert page.evaluate("stage.scrollWidth > 2 * stage.clientWidth")
    press(page, "Escape", "s", "Enter")
    expect(page.locator("#term-view h3").first).to_have_text("With it (10)")
    press(page, "p")
    expect(page.locator("#verdict")).to_contain_text("0 critical")
    assert recap.audit_captions(folder)["summary"]["critical"] == 0
    press(page, "u", "u")
    assert caption(folder, "008") == captions[8]
    expect(page.locator("#verdict")).to_contain_text("1 critical")


def test_replacing_stays_within_the_filter_and_the_ticks(make_set, visit):
    folder = make_set(["a cat on a rug", "a cat on a sofa", "a cat in a box", "a cathedral, a rug"])
    page = visit(folder)
    page.fill("#query", "cat and not box")
    expect(page.locator(".tile")).to_have_count(2)
    page.click("#show-reword")
    page.fill("[name=old]", "cat")
    page.fill("[name=new]", "ocelot")
    expect(page.locator("#preview label")).to_have_count(2)
    page.locator("#preview label", has_text="sofa").click()
    page.click("#apply")
    expect(page.locator("#toast")).to_have_text("Saved 1 caption.")
    assert [caption(folder, f"00{n}")[:9] for n in range(3)] == [
        "an ocelot",
        "a cat on ",
        "a cat in ",
    ]
    expect(page.locator(".tile")).to_have_count(1)
    page.locator(".tile").click()
    expect(page.locator("#editor")).to_have_value("a cat on a sofa")
    page.go_back()
    expect(page.locator("#query")).to_have_value("cat and not box")


def test_the_judges_findings_and_a_new_caption_arrive(make_set, visit, server):
    folder = make_set(["sks, a dog with a hat on a sofa", "sks, a hen in a yard"])
    server.script = lambda call: (
        (0.001 if "hat" in call.prompt else 0.99) if call.is_question else "A brown hen on straw."
    )
    page = visit(folder, server=server.url, trigger="sks")
    expect(page.locator("#activity")).to_contain_text("Judged by", timeout=20_000)
    page.click("#summary >> text=rejected claim")
    page.locator(".tile", has=page.locator("mark.rejected")).click()
    expect(page.locator("#offers tr", has_text="not seen").first).to_contain_text("hat")
    assert "vlm: no" in page.locator("#about mark.rejected").first.get_attribute("title")
    assert "hat" in caption(folder, "000")
    press(page, "a")
    assert caption(folder, "000") == "sks, a dog on a sofa"
    press(page, "n")
    expect(page.locator("#offers .offer", has_text="new caption")).to_contain_text("straw")
    press(page, "a")
    assert caption(folder, "000") == "sks, a brown hen on straw."


def test_a_failing_model_is_named_and_editing_goes_on(make_set, visit, server):
    folder, server.script = make_set(["a dog on a sofa"]), lambda call: 401
    page = visit(folder, server=server.url)
    expect(page.locator("#activity.bad")).to_contain_text("judges have stopped", timeout=20_000)
    press(page, "j")
    page.keyboard.type("\ne, a rural area")  # at once: these letters are no commands
    press(page, "Shift", "Enter")
    assert caption(folder, "000") == "a dog on a sofa, a rural area"


def test_text_stays_text_and_a_draft_outlives_a_clash(make_set, visit):
    name = "<b>&'#?%"
    folder = make_set({name: f"The image shows {HOSTILE}"})
    page = visit(folder)
    expect(page.locator(".tile .caption")).to_contain_text(HOSTILE)
    page.locator(".tile").click()
    page.wait_for_function("() => picture.naturalWidth > 0")
    page.fill("#editor", "my draft")
    (folder / f"{name}.txt").write_text(HOSTILE)
    press(page, "Enter")
    expect(page.locator(".meanwhile q")).to_have_text(HOSTILE)
    expect(page.locator("#editor")).to_have_value("my draft")
    press(page, "Escape", "Escape")  # leaving does not decide for the user
    assert caption(folder, name) == HOSTILE
    page.click("#save")
    expect(page.locator("#toast")).to_have_text("Saved 1 caption.")
    assert caption(folder, name) == "my draft"
