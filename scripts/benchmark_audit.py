"""Check `recap audit` against the plain-Python reference, and time it beside its baselines.

    python scripts/benchmark_audit.py PART SHARED WORK

SHARED holds data/{captions,prompts,photos} and tools/{reference_metrics,make_corpus}.py. Generated
inputs are kept in WORK for the next run. Every time is that of a whole process unless it says not.
"""

import argparse
import csv
import io
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

RECAP = (sys.executable, "-m", "recap", "audit")
ITERATE = (
    "import sys, time, webdataset; start = time.perf_counter(); "
    "sum(1 for _ in webdataset.WebDataset(sys.argv[1:], shardshuffle=False)); "
    "print(time.perf_counter() - start)"
)
CALL = (
    "import sys, time; from recap import audit_captions; start = time.perf_counter(); "
    "audit_captions(sys.argv[1:]); print(time.perf_counter() - start)"
)
# Lower-case Latin letters turned into those of other scripts, some of them combining marks.
SCRIPTS = {
    "cyrillic": "абвгдежзийклмнопрстуфхцчшщ",
    "greek": "αβγδεζηθικλμνξοπρΣτυφχψωάέ",
    "devanagari": "ाबकदेफगहिजखलमनोपघरसतुवञषयझ",
    "arabic": "ابتثَجحخِدذرزسُشصضطظعغفقكل",
    "hangul": "가나다라마바사아자차카타파하고노도로모보소오조초코토",
    "japanese": "あ猫カ犬えﾌ山川い空海花鳥風お月雨雪木林う森石火水金",
}
Rows = list[tuple[str, str]]


class Run(NamedTuple):
    seconds: float
    megabytes: int
    output: str


def run(*command: object, repeats: int = 1) -> Run:
    """The run with the median time."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as child:
            output = child.stdout.read() if child.stdout else ""
            _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            raise SystemExit(f"Failed: {command}")
        runs.append(Run(time.perf_counter() - start, usage.ru_maxrss // 1024, output))
    return sorted(runs)[len(runs) // 2]


def read_rows(path: Path, most: int | None = None) -> Rows:
    with path.open(encoding="utf-8") as lines:
        return [(str(row["key"]), row["caption"]) for row in map(json.loads, islice(lines, most))]


def write_jsonl(path: Path, rows: Iterator[tuple[str, str]] | Rows) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"key": key, "caption": text}) + "\n" for key, text in rows)


def write_tar(path: Path, rows: Rows, images: Iterator[bytes] | None = None) -> None:
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for key, caption in rows:
            fields = {"jpg": next(images), "json": b'{"status": "success"}'} if images else {}
            for field, data in (fields | {"txt": caption.encode()}).items():
                member = tarfile.TarInfo(f"{key}.{field}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))


def write_as(path: Path, rows: Rows) -> None:
    if path.suffix == ".jsonl":
        write_jsonl(path, rows)
    elif path.suffix == ".json":
        path.write_text(json.dumps(dict(rows)), encoding="utf-8")
    elif path.suffix == ".txt":
        path.write_text("".join(f"{text}\n" for _, text in rows), encoding="utf-8")
    elif path.suffix == ".tar":
        write_tar(path, rows)
    elif path.suffix == ".parquet":
        import polars as pl

        pl.DataFrame(rows, ["key", "caption"], orient="row").write_parquet(path)
    elif path.suffix == ".folder":
        path.mkdir()
        for key, text in rows:
            (path / f"{key}.txt").write_text(text, encoding="utf-8")
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            separator = "," if path.suffix == ".csv" else "\t"
            csv.writer(file, delimiter=separator).writerows([("key", "caption"), *rows])


def largest_gap(expected: Any, got: Any) -> float:
    if isinstance(expected, dict):
        return max(largest_gap(value, got[name]) for name, value in expected.items())
    return 0.0 if expected is None and got is None else float(abs(expected - got))


class Benchmarks:
    def __init__(self, shared: Path, work: Path) -> None:
        self.data, self.tools, self.work = shared / "data", shared / "tools", work
        self.sets = sorted((self.data / "captions").glob("*.jsonl"))
        work.mkdir(parents=True, exist_ok=True)

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (path := self.work / name).exists():
            make(path)
        return path

    def corpus(self, size: int, *flags: str) -> Path:
        command = sys.executable, self.tools / "make_corpus.py", size
        return self.made(f"corpus_{size}{''.join(flags)}.jsonl", lambda p: run(*command, p, *flags))

    def reference(self, path: Path, *pools: Path) -> Run:
        flags = [part for pool in pools for part in ("--pool", pool)]
        return run(sys.executable, self.tools / "reference_metrics.py", path, *flags)

    def against_reference(self, path: Path) -> float:
        reference = self.reference(path, self.data / "prompts" / "diffusiondb.txt")
        ours = run(*RECAP, path, repeats=3)
        surface = json.loads(run(*RECAP, path, "--format", "json").output)["surface"]
        print(
            f"{path.name}: reference {reference.seconds:.1f} s, {reference.megabytes} MB; recap "
            f"{ours.seconds:.2f} s, {ours.megabytes} MB; {reference.seconds / ours.seconds:.1f}x; "
            f"largest gap {largest_gap(json.loads(reference.output), surface):.1e}"
        )
        return ours.seconds

    def agreement(self) -> None:
        """The largest gap to any figure of the reference, with all three pools."""
        rows, paths = read_rows(self.sets[0], 500) + read_rows(self.sets[2]), list(self.sets)
        for name, letters in SCRIPTS.items():
            table = str.maketrans("abcdefghijklmnopqrstuvwxyz", letters)
            paths.append(self.work / f"{name}.jsonl")
            write_jsonl(paths[-1], [(key, text.translate(table)) for key, text in rows])
        paths.append(self.work / "all_sets.jsonl")  # several blocks, and keys that repeat
        write_jsonl(paths[-1], [row for path in self.sets for row in read_rows(path)])
        for path in paths:
            expected = self.reference(path, *sorted((self.data / "prompts").glob("*.txt")))
            got = json.loads(run(*RECAP, path, "--format", "json").output)["surface"]
            print(f"{path.stem}: {largest_gap(json.loads(expected.output), got):.1e}")

    def speed(self) -> None:
        self.against_reference(self.corpus(500_000))
        call = run(sys.executable, "-c", CALL, self.corpus(500_000))
        print(f"Python call: {float(call.output):.2f} s")

    def long(self) -> None:
        self.against_reference(self.corpus(500_000, "--words", "160"))

    def cores(self) -> None:
        """One core against two. Linux only."""
        path = self.corpus(500_000)
        one, two = (run("taskset", "-c", cores, *RECAP, path).seconds for cores in ("0", "0,1"))
        print(f"one core {one:.2f} s; two {two:.2f} s; {one / two:.2f}x")

    def commands(self) -> None:
        """The other commands that need no model, on real captions."""
        rows = [text for each in self.sets for _, text in read_rows(each)]
        for size in (50, len(rows)):
            path = self.work / f"commands_{size}.jsonl"
            write_jsonl(path, [(str(key), text) for key, text in enumerate(rows[:size])])
            with tempfile.TemporaryDirectory() as out:
                for name, *flags in (
                    ("audit", "--verbose"),
                    ("audit", "--scores-out", f"{out}/scores.parquet"),
                    ("filter", "--out", f"{out}/filtered.jsonl"),
                    ("repair", "--text-only", "--out", f"{out}/repaired.jsonl"),
                ):
                    seconds = run(*RECAP[:-1], name, path, *flags).seconds
                    print(f"{size:,} captions, {name} {flags[0]}: {seconds:.2f} s")

    def real(self) -> None:
        """500,000 captions, each the start of one real caption and the end of another."""

        def make(path: Path) -> None:
            chance = random.Random(0)
            texts = [text.split(" ") for each in self.sets for _, text in read_rows(each)]
            pairs = (chance.sample(texts, 2) for _ in range(500_000))
            spliced = (" ".join(a[: len(a) // 2] + b[len(b) // 2 :]) for a, b in pairs)
            write_jsonl(path, ((f"{number:09d}", text) for number, text in enumerate(spliced)))

        self.against_reference(self.made("real_500000.jsonl", make))

    def scale(self) -> None:
        small, large = (
            run(*RECAP, self.corpus(500_000), repeats=3),
            run(*RECAP, self.corpus(5_000_000)),
        )
        print(
            f"500,000: {small.seconds:.2f} s, {small.megabytes} MB; 5,000,000: "
            f"{large.seconds:.1f} s, {large.megabytes} MB; {large.seconds / small.seconds:.1f}x"
        )

    def shards(self) -> None:
        """Five shards of 10,000 real photographs, each with a .json and a .txt."""
        images = cycle([path.read_bytes() for path in sorted((self.data / "photos").glob("*.jpg"))])
        rows = read_rows(self.corpus(500_000), 50_000)
        paths = [self.work / f"shard_{number}.tar" for number in range(5)]
        for number, path in enumerate(paths):
            if not path.exists():
                write_tar(path, rows[number::5], images)
        library = run(sys.executable, "-c", ITERATE, *paths, repeats=3)
        ours, call = (
            run(*RECAP, *paths, repeats=3),
            run(sys.executable, "-c", CALL, *paths, repeats=3),
        )
        print(
            f"{sum(path.stat().st_size for path in paths) / 1e9:.1f} GB: webdataset "
            f"{library.seconds:.2f} s ({float(library.output):.2f} s without start-up); recap "
            f"{ours.seconds:.2f} s ({float(call.output):.2f} s); "
            f"{library.seconds / ours.seconds:.1f}x "
            f"({float(library.output) / float(call.output):.1f}x)"
        )

    def formats(self) -> None:
        for suffix in ("jsonl", "parquet", "csv", "tsv", "json", "txt", "tar", "folder"):
            cells = []
            for size in (50, 20_000 if suffix == "folder" else 500_000):
                path = self.work / f"corpus_{size}.{suffix}"
                if not path.exists():
                    write_as(path, read_rows(self.corpus(500_000), size))
                timed = run(*RECAP, path, repeats=5 if size == 50 else 1)
                cells.append(f"{size:,}: {timed.seconds:.2f} s")
            print(f"{suffix}: {'; '.join(cells)}")

    def sketches(self) -> None:
        """Each estimate against the exact figure, with the memory budgets cut to force them."""
        from recap.audit.surface import counts, distinct
        from recap.loop.commands.audit import audit_captions

        path = self.corpus(5_000_000)
        counts.EXACT_UP_TO, budget = 10**8, counts.EXACT_UP_TO
        exact = audit_captions(path)["surface"]
        counts.EXACT_UP_TO, distinct.EXACT_UP_TO = budget // 10, distinct.SKETCH_SIZE
        sketched = audit_captions(path)["surface"]
        for name in sketched["estimated"]:
            print(f"{name}: exact {exact[name]:.6f}, estimate {sketched[name]:.6f}")


def main() -> None:
    parts = ["agreement", "speed", "long", "real", "cores", "commands"]
    parts += ["scale", "shards", "formats", "sketches"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("shared", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    getattr(Benchmarks(args.shared, args.work), args.part)()


if __name__ == "__main__":
    main()
