"""How soon `recap review` opens on 2,000 images, and how soon an edit shows, in Chromium.

python scripts/benchmark_review.py DATA [--size 2000] [--index]

DATA holds `photos/` and `lora/flowers_qwen3vl/`, whose captions are mixed to make new ones.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import Browser, sync_playwright

RECAP = str(Path(sys.executable).with_name("recap"))
# From Enter in the editor until the side bar, the verdict and the panel are drawn anew.
TIMED_SAVE = """async () => {
    const started = performance.now();
    editor.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
    await new Promise((done) => new MutationObserver(
        () => document.body.dataset.busy === "0" && done()
    ).observe(document.body, {attributes: true}));
    return performance.now() - started;
}"""


def write_set(data: Path, folder: Path, size: int, as_index: bool) -> None:
    rng, photos = random.Random(0), sorted((data / "photos").glob("*.jpg"))
    texts = [path.read_text().split(", ") for path in sorted(data.glob("lora/flowers*/*.txt"))]
    rows = []
    for number in range(size):
        shutil.copy(photos[number % len(photos)], folder / f"{number:04}.jpg")
        caption = ", ".join(["flwr", *rng.choice(texts)[:2], *rng.choice(texts)[2:]])
        rows.append(json.dumps({"file_name": f"{number:04}.jpg", "text": caption}) + "\n")
        if not as_index:
            (folder / f"{number:04}.txt").write_text(caption)
    if as_index:
        (folder / "metadata.jsonl").write_text("".join(rows))


def session(browser: Browser, folder: Path) -> dict[str, float]:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    command = [RECAP, "review", str(folder), "--trigger", "flwr", "--no-judge", "--no-browser"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout
        page.goto(run.stdout.readline(), wait_until="commit")
        page.wait_for_selector(".tile")
        opened, process = time.perf_counter() - started, psutil.Process(run.pid)
        opening_cpu = sum(process.cpu_times()[:2])
        page.wait_for_selector("#activity >> text=No judge", timeout=120_000)
        page.locator(".tile").first.click()
        page.wait_for_selector("#editor")
        edits, before = [], sum(process.cpu_times()[:2])
        for number in range(10):
            page.fill("#editor", f"{page.input_value('#editor')} {number}")
            edits.append(page.evaluate(TIMED_SAVE))
        editing_cpu = (sum(process.cpu_times()[:2]) - before) / len(edits)
        page.click("#finish")
    page.close()
    return {
        "command to first cards, s": opened,
        "recap's CPU until then, s": opening_cpu,
        "an edit, ms": statistics.median(edits),
        "recap's CPU an edit, ms": 1000 * editing_cpu,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=2000)
    parser.add_argument("--index", action="store_true", help="keep the captions in metadata.jsonl")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_set(args.data, Path(folder), args.size, args.index)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        sessions = [session(browser, Path(folder)) for _ in range(3)]
    for name in sessions[0]:
        print(f"{name}: {statistics.median(each[name] for each in sessions):.2f}")


if __name__ == "__main__":
    main()
