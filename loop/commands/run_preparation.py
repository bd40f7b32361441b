"""Checks a run's inputs and output, and finds what is left to do. It loads and writes nothing."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from recap.audit.surface.threads import in_threads
from recap.captioning.fitting import Fitter
from recap.captioning.tags import uses_underscores
from recap.data.files import is_same, location
from recap.data.inputs import Inputs, is_folder
from recap.data.memory import in_memory
from recap.data.source import Source
from recap.data.sources import find_sources
from recap.data.tars import BrokenTar
from recap.errors import UsageError
from recap.loop.part import with_cards
from recap.loop.state.identity import content_hashes
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import Output
from recap.loop.state.records import read_record
from recap.loop.state.shard_plan import Shard, ShardPlan, changed_error
from recap.loop.state.sidecars import Sidecars
from recap.loop.state.tables import read_column
from recap.settings.run import RunSettings
from recap.text.encoders import load_encoder

GALLERY_CARDS, GALLERY_SHARDS = 300, 50
TABLES_WITH_IMAGES = ("parquet", "dataset")


@dataclass(frozen=True)
class Prepared:
    output: Output
    manifest: Manifest | None  # None on a first start
    plan: ShardPlan
    tables: dict[Source, list[Shard]]  # inputs that get a copy in their own format
    shards: list[Shard]  # those that this rank has to do
    in_place: Path | None  # the folder, if there is no --out


def prepare(inputs: Inputs, settings: RunSettings) -> Prepared:
    if settings.encoder:
        Fitter((*settings.trigger, *settings.class_word), load_encoder(settings.encoder))
    sources = _sources(inputs, settings)
    output = _output(sources, settings)
    manifest = Manifest.read(output.manifest)
    if manifest:
        manifest.check(settings, output.root, judges=False)
    plan = ShardPlan(output.plan)
    done = output.written - output.partial
    files = plan.for_files([s for s in sources if not s.folder], output.started, done)
    shards: dict[str, Shard] = {}
    for source in sources:
        found = files.get(source, [])
        if source.folder:
            every = settings.out or settings.overwrite
            wanted = [e for e in source.folder.entries if e.image and (every or not e.caption)]
            found = plan.for_folder(source, wanted, settings.shard_size)
        shards |= {shard.name: shard for shard in found}
    for shard in shards.values():
        if shard.touched and shard.name in done and settings.out:
            _check_unchanged(shard, output)
    left = _left_to_do(list(shards.values()), output, settings)
    if left and not manifest:
        _check_fields(left[0], only_one=len(shards) == 1)
    if manifest and not left:
        manifest.check(settings, output.root)
    tables = {source: some for source, some in files.items() if source.format in TABLES_WITH_IMAGES}
    folder = None if settings.out else sources[0].folder
    return Prepared(output, manifest, plan, tables, left, folder.root if folder else None)


def _sources(inputs: Inputs, settings: RunSettings) -> list[Source]:
    if in_memory(inputs):
        raise UsageError("`run` reads files: save the dataset as Parquet, and give its path.")
    sources = find_sources(inputs, settings, recursive=True, with_images=False, prefix_keys=False)
    if not sources:
        raise UsageError("Name at least one shard or folder of images.")
    for source in sources:
        if not (folder := source.folder):
            if source.format not in ("webdataset", *TABLES_WITH_IMAGES):
                raise UsageError(
                    f"{source.name} is neither a .tar shard nor a folder of images, nor Parquet "
                    "with images inside."
                )
        elif not any(entry.image for entry in folder.entries):
            raise UsageError(f"There are no images or shards in {source.name}.")
        elif folder.bad_records and not settings.out:
            raise UsageError(f"Cannot tell which images have captions: {folder.bad_records[0]}.")
    return sources


def _output(sources: list[Source], settings: RunSettings) -> Output:
    if not settings.out:
        if len(sources) > 1 or not sources[0].folder:
            raise UsageError("Give --out DIR: only a single folder can be captioned in place.")
        return Sidecars(sources[0], settings)
    root = location(settings.out, writing=True)
    paths = [source.path for source in sources if source.path]
    homes = {path if is_folder(path) else path.parent for path in paths}
    homes |= {Path(other) for other in (settings.captions, settings.images_dir) if other}
    if any(is_same(root, home) for home in homes):
        raise UsageError(f"--out {root} is an input folder: choose another.")
    are_tables = {source.format in TABLES_WITH_IMAGES for source in sources}
    if len(are_tables) > 1:
        raise UsageError("Parquet gets a Parquet copy, and other inputs shards: run them apart.")
    output = Output(root, tars=not (settings.captions_only or True in are_tables))
    entries = (entry for source in sources if source.folder for entry in source.folder.entries)
    output.underscores = uses_underscores(entry.caption or "" for entry in entries)
    output.check_is_ours()
    return output


def _left_to_do(shards: list[Shard], output: Output, settings: RunSettings) -> list[Shard]:
    """Give this rank's unfinished shards, and the finished ones that get another try."""
    if settings.limit:
        return with_cards(_trial(shards, output, settings.limit), GALLERY_CARDS, GALLERY_SHARDS)
    share = settings.share(with_cards(shards, GALLERY_CARDS, GALLERY_SHARDS))
    left = [shard for shard in share if not output.is_done(shard.name)]
    done = [shard for shard in share if output.is_done(shard.name)]
    left += [replace(shard, again=True) for shard in done if shard.name in output.unanswered]
    if settings.retry_failed:
        done = [shard for shard in done if shard.name not in output.unanswered]
        records = in_threads(read_record, (output.audit(shard.name) for shard in done), waits=True)
        failed = (shard for shard, record in zip(done, records, strict=True) if record.errors)
        left += [replace(shard, retry=True, cards=0) for shard in failed]
    return left


def _trial(shards: list[Shard], output: Output, limit: int) -> list[Shard]:
    """Give the shards that hold the first `limit` samples, less those that have enough already."""
    chosen = []
    for shard in shards:
        name = shard.name
        have = read_record(output.audit(name)).samples if name in output.written else 0
        if not output.is_done(name) and have < limit:
            chosen.append(replace(shard, limit=limit))
            with suppress(BrokenTar), shard.open() as samples:
                have = len(samples)
        if (limit := limit - have) <= 0:
            break
    return chosen


def _check_unchanged(shard: Shard, output: Output) -> None:
    """Compare a finished shard's input with what was captioned. A folder may have lost files."""
    if then := read_column(output.table(shard.name).read_bytes(), "input_hash"):
        with shard.open() as samples:
            now = content_hashes(samples)
        for key, known in then.items():
            if known and known != now.get(key, known if shard.images else None):
                name = shard.images[key][0] if shard.images else f"Sample {key}"
                raise changed_error(f"{name} in {shard.source.name}")


def _check_fields(shard: Shard, only_one: bool) -> None:
    """Open a shard, so that a wrong field name is refused before any model loads."""
    try:
        with shard.open():
            return
    except BrokenTar:
        if only_one:
            raise
