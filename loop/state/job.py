"""The resume state of a repair or a filter: which parts it has, and the results of those done."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Self, get_type_hints

import msgspec
from xxhash import xxh3_64_hexdigest

from recap.audit.surface.stats import SurfaceStats
from recap.data.files import Location, listing, read_if_there, remove_tree, write_whole
from recap.data.inputs import is_folder
from recap.data.source import Source
from recap.errors import RunError, UsageError
from recap.loop.part import Part
from recap.loop.result import Result
from recap.loop.state.folder import STATE, StateFolder
from recap.loop.state.identity import stamp_of, stamp_of_files
from recap.loop.state.repair_records import NetChange
from recap.settings.base import outcome_settings

VERSION = 1
_HOME = re.compile(r"(.*)\.job-[0-9a-f]{16}")


class Job(msgspec.Struct):
    command: str
    profile: str
    parts: dict[str, tuple[int, int]]  # each one's bytes and, if known, samples
    summary: dict[str, Any] | None = None  # for `recap status`, once it is finished
    version: int = VERSION


class JobState(StateFolder):
    """It lies in the `.recap/` beside a copy, or in that of a folder that is repaired in place."""

    @classmethod
    def of(cls, targets: Sequence[Location], in_place: bool, digest: str) -> Self:
        """Give the state for these outputs, and for the settings with this digest."""
        root = targets[0] if in_place else targets[0].parent
        name = targets[0].name if len(targets) == 1 and not in_place else "all"
        return cls(root / STATE / f"{name}.job-{digest}")

    @classmethod
    def find(cls, out: Location) -> Self | None:
        """Find the state of the job that writes to a file or folder."""
        homes = (
            root / STATE / name
            for root, wanted in ((out.parent, out.name), (out, None))
            for name in listing(root / STATE)
            if (found := _HOME.fullmatch(name)) and wanted in (None, found[1])
        )
        return next((cls(home) for home in homes if (home / "job.json").exists()), None)

    def begin(self, command: str, profile: str, parts: Sequence[Part]) -> None:
        """Note the job, and remove what one with other settings left for the same output."""
        own, folder = self.home.name, self.home.parent
        if isinstance(folder, Path):
            folder.mkdir(parents=True, exist_ok=True)
        for name in listing(folder):
            if name != own and (found := _HOME.fullmatch(name)) and own == found[1] + own[-21:]:
                remove_tree(folder / name)
        self.write_job(Job(command, profile, {p.name: (p.size, p.count) for p in parts}))

    def job(self) -> Job:
        job = msgspec.json.decode((self.home / "job.json").read_bytes(), type=Job)
        if job.version > VERSION:
            raise UsageError(f"{self.home} was written by a later recap: upgrade to read it.")
        return job

    def write_job(self, job: Job) -> None:
        write_whole(self.home / "job.json", msgspec.json.encode(job))

    def done(self) -> set[str]:
        return {name.removesuffix(".msgpack") for name in listing(self.home / "results")}

    def store(self, part: str, result: Result) -> None:
        content = msgspec.msgpack.encode(vars(result), enc_hook=SurfaceStats.to_bytes)
        write_whole(self.home / "results" / f"{part}.msgpack", content)
        remove_tree(self.journal(part))

    def load(self, part: str, *only: str) -> Result:
        """Read a part's result, or only the named fields of it."""
        content = read_if_there(self.home / "results" / f"{part}.msgpack")
        if content is None:
            raise UsageError(f"Another command has finished or replaced the job in {self.home}.")
        stored = msgspec.msgpack.decode(content, type=dict[str, msgspec.Raw])
        fields = {
            name: msgspec.msgpack.decode(value, type=_field_types()[name], dec_hook=_stats)
            for name, value in stored.items()
            if name in (only or _field_types())
        }
        return Result(**fields)

    def finish(self, summary: dict[str, Any], keep_results: bool) -> None:
        """Mark the job finished. Results are kept for ranks, of which any may still want them."""
        self.write_job(msgspec.structs.replace(self.job(), summary=summary))
        self.tidy()
        if not keep_results:
            remove_tree(self.home / "results")


def settings_digest(command: str, settings: Any, plan: object = None) -> str:
    """Hash what decides a job's outcome. Addresses are left out, since servers move."""
    decisive = outcome_settings(settings) | {
        "judge": [judge.partition("@")[0] for judge in settings.judge],
        "extractor": settings.extractor.partition("@")[0],
        "scores_out": bool(settings.scores_out),
    }
    return xxh3_64_hexdigest(msgspec.json.encode([command, VERSION, decisive, plan]))


def stamped(parts: Sequence[Part], targets: dict[Source, Location]) -> Iterator[Part]:
    """Name each part after its output and its input's stamp, so that a changed input is redone."""
    stamps = {source: _stamp(source, source.path == to) for source, to in targets.items()}
    for part in parts:
        identity = repr((targets[part.source].name, stamps[part.source], part.span))
        yield replace(part, name=xxh3_64_hexdigest(identity.encode(errors="backslashreplace")))


def check_unchanged(part: Part, target: Location) -> None:
    """Refuse to copy an input that has changed since this part of it was stamped."""
    [now] = stamped([part], {part.source: target})
    if now.name != part.name:
        raise RunError(f"{part.source.name} was changed while recap worked: run the command again.")


def _stamp(source: Source, in_place: bool) -> object:
    if not (source.folder and source.path):
        return source.path and stamp_of(source.path)
    entries = source.folder.entries
    images = [entry.key for entry in entries], stamp_of_files(entry.image for entry in entries)
    if in_place and is_folder(source.path):  # its captions change as the job goes
        return source.path.resolve(), images
    return images, stamp_of_files(dict.fromkeys(entry.source for entry in entries))


@cache
def _field_types() -> dict[str, Any]:
    from recap.audit.gallery import Gallery  # these bring in the engines, which few results need
    from recap.audit.judges.fused import TermDiagnosis
    from recap.audit.judges.tally import ClaimTally

    kinds = (ClaimTally, Gallery, NetChange, TermDiagnosis)
    return get_type_hints(Result, localns={kind.__name__: kind for kind in kinds})


def _stats(_kind: type, content: bytes) -> SurfaceStats:
    return SurfaceStats.from_bytes(content)
