"""The HTML report, in headless Chromium."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from support.plain_surface import varied_captions, write_jsonl
from support.scripted_server import behave
from support.shards import numbered_folder, numbered_shard, recap_cli

import recap
from recap.audit.gallery import Card, Gallery
from recap.audit.reports.html.page import set_page
from recap.audit.reports.output import render

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
HOSTILE = '<script>document.title="x"</script> <img src=x onerror=alert(1)> {{ x }} \x1b[31m'


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser):
    problems = []

    def open_page(path, **options):
        page = browser.new_page(**options)
        page.on("pageerror", problems.append)
        page.on("console", problems.append)
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert problems == []


@pytest.fixture
def folder(tmp_path):
    names = [f"{number}&amp;'.jpg" for number in range(10)]
    numbered_folder(tmp_path / "set", names)
    things = ["kite", "boat", "goat", "chair", "violin", "teapot", "horse", "ladder", "cat", "dog"]
    for name, thing in zip(names, things, strict=True):
        caption = f"sks, {'the image shows ' * (thing == 'goat')}a {thing} under an umbrella."
        (tmp_path / "set" / name).with_suffix(".txt").write_text(
            caption + HOSTILE * (thing == "dog")
        )
    return tmp_path / "set"


def judge(call):
    if not call.is_question:
        return behave(call)
    if "umbrella" in call.prompt and call.number >= 5:
        return 0.001
    return 0.5 if "kite" in call.prompt else 0.99


def shown(page):
    return page.locator("article:visible h3").all_inner_texts()


def test_a_judged_audit_marks_claims_and_filters(visit, folder, server, tmp_path):
    server.script, out = judge, tmp_path / "report.html"
    recap_cli(
        "audit", folder, "--trigger", "sks", "--judge", "auto", "--server", server.url, "--out", out
    )
    page = visit(out)
    assert "CRITICAL" in page.inner_text(".verdict")
    assert len(shown(page)) == 10 and {key[0] for key in shown(page)[:5]} >= set("5678")
    sign = "e => getComputedStyle(e, '::after').content"
    signs = [
        page.locator(f"article mark.{s}").first.evaluate(sign)
        for s in ("supported", "uncertain", "rejected")
    ]
    assert len(set(signs)) == 3
    page.select_option("#finding", "frame")
    assert shown(page) == ["2&amp;'"]
    page.select_option("#finding", "rejected claim")
    page.focus("#finding")
    page.keyboard.press("Tab")
    page.keyboard.type("LADDER umbrella")
    assert shown(page) == ["7&amp;'"] and page.inner_text("#count") == "1 of 10"
    sides = [
        strip.locator("img").evaluate_all("all => all.map(i => i.alt[0]).sort().join('')")
        for strip in page.locator("#fused-terms .strip").all()[:2]
    ]
    assert sides == ["01234", "56789"]
    assert "by vlm" in page.inner_text("#measures") and "decoys caught" in page.inner_text(
        "#judges"
    )
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")


def test_a_picture_is_enlarged_beside_its_caption(visit, tmp_path):
    (folder := tmp_path / "set").mkdir()
    for name in "ab":
        Image.new("RGB", (1600, 1200), "teal").save(folder / f"{name}.jpg")
        (folder / f"{name}.txt").write_text(f"A teal wall, number {name}.")
    recap.audit_captions(folder, out=tmp_path / "a.html")
    page = visit(tmp_path / "a.html")
    first, second = shown(page)
    page.locator("article .picture").first.click()
    picture = page.locator("#zoom img")
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") == 640
    assert picture.bounding_box()["width"] > 640 and page.inner_text("#zoom h3") == first
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#zoom h3") == second
    page.keyboard.press("Escape")
    assert not picture.is_visible()


def test_search_finds_whole_words_and_back_restores_the_filter(visit, tmp_path):
    captions = [f"A shed located by cattle, number {number}." for number in range(100)]
    captions += ["A Cat on a mat.", "Two cats by a shed.", "The image shows a black_cat asleep."]
    recap.audit_captions(write_jsonl(tmp_path / "a.jsonl", captions), out=tmp_path / "a.html")
    page = visit(tmp_path / "a.html")
    page.click("#more")
    page.locator("article").last.scroll_into_view_if_needed()
    page.fill("#search", "cat")
    assert sorted(page.locator("article:visible .hit").all_inner_texts()) == ["Cat", "cat", "cats"]
    assert 0 < page.locator("article:visible").first.bounding_box()["y"] < 400
    for query, count in (("frame", 0), ("cat -shed", 2), ("catt*", 100), ('"black cat"', 1)):
        page.fill("#search", query)
        assert page.inner_text("#count") == f"{count} of 103"
    page.fill("#search", "cat")
    page.select_option("#finding", "frame")
    page.click("nav >> text=Plots")
    assert len(shown(page)) == 1
    page.go_back()
    page.go_back()
    assert (page.input_value("#finding"), len(shown(page))) == ("", 3)
    page.go_back()
    assert (page.input_value("#search"), page.inner_text("#count")) == ("", "103 of 103")


def test_a_fused_terms_counts_are_the_whole_sets(visit, tmp_path):
    (folder := tmp_path / "set").mkdir()
    for number, text in enumerate(varied_captions(450)):
        (folder / f"{number}.txt").write_text(f"sks, {'hat, ' * (number >= 12)}{text}")
    recap.audit_captions(folder, trigger="sks", out=tmp_path / "a.html")
    sides = visit(tmp_path / "a.html").locator("#fused-terms h4").all_inner_texts()
    assert sides == ["Captions that name it (438; 20 shown)", "Captions that do not (12; 8 shown)"]


def test_users_text_stays_text_and_fits_a_phone(visit, folder, tmp_path):
    (tmp_path / "a.html").write_bytes(recap_cli("audit", folder, "--format", "html").stdout_bytes)
    backgrounds = set()
    for scheme in ("light", "dark"):
        page = visit(
            tmp_path / "a.html", viewport={"width": 360, "height": 700}, color_scheme=scheme
        )
        assert HOSTILE.replace("\x1b", "\\x1b") in page.inner_text("#gallery")
        assert page.locator("script").count() == 1 and page.title().startswith("Caption audit")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_run_shows_its_rounds_shards_and_diffs(visit, server, tmp_path):
    server.script = lambda c: behave(c) if c.is_question else f"The image shows {behave(c).lower()}"
    shards = [numbered_shard(tmp_path / f"in/{n}.tar", range(10 * n, 10 * n + 10)) for n in (0, 1)]
    recap.run(shards, out=tmp_path / "out", server=server.url, trigger="sks")
    page = visit(tmp_path / "out/report.html")
    assert "From 100% to 0%" in page.inner_text("#over-the-repairs")
    assert page.locator("#shards figure").count() >= 3 and len(shown(page)) == 20
    card = page.locator("article").first
    assert "image shows" in card.locator("del").first.inner_text() and "frame" in card.inner_text()
    marked = card.locator("mark").all_inner_texts()
    assert marked and set(" ".join(marked).split()) <= set(
        card.locator(".caption").inner_text().replace(".", "").split()
    )


def test_a_repair_leaves_its_page_under_the_folders_state(visit, folder):
    recap.repair(folder, trigger="sks", text_only=True, dry_run=True)
    assert not (folder / ".recap").exists()
    for _ in range(2):
        recap.repair(folder, trigger="sks", text_only=True)
    page = visit(folder / ".recap/report.html")
    page.select_option("#finding", "text edited")
    assert "2&amp;'" in shown(page) and page.locator("article:visible del").count()
    assert "[-" not in page.inner_text("body") and page.input_value("#order") == "changed"
    page.select_option("#finding", "reason: describe-frame")
    assert shown(page) == ["2&amp;'"]


def test_a_comparison_puts_the_sets_side_by_side(visit, tmp_path):
    for name, opening in (("a", "The image shows a"), ("b", "A")):
        rows = (json.dumps({"caption": f"{opening} red cat number {n}."}) for n in range(600))
        (tmp_path / f"{name}.jsonl").write_text("\n".join(rows))
    recap.audit_captions(
        [tmp_path / "a.jsonl", tmp_path / "b.jsonl"], compare=True, out=tmp_path / "c.html"
    )
    page = visit(tmp_path / "c.html")
    assert (
        page.locator(".axes").count() == 2 and page.get_by_text("Commonest openings").count() == 2
    )
    assert "of 1,200 captions" in page.inner_text("#gallery")
    assert set(page.locator(".letter").all_text_contents()) == {"A", "B"}
    phone = visit(tmp_path / "c.html", viewport={"width": 360, "height": 700})
    right = "all => Math.max(...all.map(cell => cell.getBoundingClientRect().right))"
    assert 0 < phone.locator("td").evaluate_all(right) <= 360


def test_coverage_stands_beside_risk(server, tmp_path):
    (numbered_folder(tmp_path, ["0.jpg"]) / "0.txt").write_text("A red cat on a mat.")
    report = recap.audit_captions(tmp_path, judge="auto", server=server.url, format="html")
    report["claims"] |= {"image_coverage": 0.4, "left_out": [{"thing": "a fence", "count": 1}]}
    report["gallery"]["cards"][0]["left_out"] = ["a lamp"]
    page = render(report, "html")
    said = "A caption names 40% of the prominent things in its image. Most often left out: a fence."
    assert said in page.partition('id="judges"')[0] and "Leaves out</b> a lamp" in page
    assert said in " ".join(render(report, verbose=False).split())


def test_the_gallery_states_its_sample_and_keeps_the_page_under_10_mb(tmp_path):
    cards = [Card(str(n), "<" * 3000, thumbnail="A" * 40_000) for n in range(400)]
    (tmp_path / "a.jsonl").write_text('{"caption": "A red cat."}')
    report = recap.audit_captions(tmp_path / "a.jsonl")
    report["surface"]["captions"] = 1_000_000
    html = set_page("", "", report, Gallery(cards, 20_000, {3: 20_000}), []).render()
    assert len(html.encode()) < 10_000_000
    assert f"{html.count('<article')} of a sample of 20,000 of the 1,000,000 captions" in html


def test_a_set_with_no_words_still_gets_a_page(tmp_path):
    (tmp_path / "a.txt").write_text("...")
    assert "No caption has a word" in recap_cli("audit", tmp_path, "--format", "html").stdout
    assert "No caption has a word" in Path(
        recap.repair(tmp_path, text_only=True)["page"]
    ).read_text("utf-8")
