"""Checks a run's inputs and output, and finds what is left to do. It loads and writes nothing."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recap.captioning.fitting import Fitter
from recap.data.folders import Folder, read_folder
from recap.data.inputs import Inputs, expand, is_tar
from recap.data.tars import BrokenTar
from recap.errors import UsageError
from recap.loop.frozen import Frozen
from recap.loop.output import Output
from recap.loop.plan import Plan, Task
from recap.loop.records import read_record
from recap.loop.sidecars import Sidecars
from recap.settings.run import RunSettings
from recap.text.encoders import load_encoder


@dataclass(frozen=True)
class Work:
    output: Output
    frozen: Frozen | None  # None on a first start
    plan: Plan
    pending: list[Task]
    limits: dict[str, int]  # for a trial: how many samples of which shard


def prepare(inputs: Inputs, settings: RunSettings) -> Work:
    paths = expand(inputs)
    if not paths:
        raise UsageError("Name at least one shard or folder of images.")
    if settings.encoder:
        Fitter((*settings.trigger, *settings.class_word), load_encoder(settings.encoder))
    folders = {path: _read_images(path, settings) for path in paths if not is_tar(path)}
    output = _output(paths, folders, settings)
    frozen = Frozen.read(output.frozen) if output.started else None
    if frozen and (difference := frozen.difference(settings)):
        raise UsageError(
            f"{output.root} was begun with {difference}: keep to that, or use another --out."
        )
    if not frozen:
        output.forget_plans()
    plan = Plan(output.plan)
    tasks: dict[str, Task] = {}
    for path in paths:
        if folder := folders.get(path):
            wanted = [e for e in folder.entries if e.image and (settings.out or not e.caption)]
            found = plan.for_folder(path, folder, wanted, settings.shard_size)
        else:
            found = [plan.for_shard(path, output.started)]
        tasks |= {task.part.name: task for task in found}
    limits = _trial(list(tasks.values()), output, settings) if settings.limit else {}
    names = limits if settings.limit else [name for name in tasks if not output.is_done(name)]
    pending = [tasks[name] for name in names]
    if pending:
        _check_fields(pending[0], settings, only_one=len(tasks) == 1)
    return Work(output, frozen, plan, pending, limits)


def _read_images(path: Path, settings: RunSettings) -> Folder:
    if not path.is_dir():
        raise UsageError(f"{path} is neither a .tar shard nor a folder of images.")
    folder = read_folder(path, settings, recursive=True)
    if not any(entry.image for entry in folder.entries):
        raise UsageError(f"There are no images or shards in {path}.")
    if folder.bad_records and not settings.out:
        raise UsageError(f"Cannot tell which images have captions: {folder.bad_records[0]}.")
    return folder


def _output(paths: list[Path], folders: dict[Path, Folder], settings: RunSettings) -> Output:
    if not settings.out:
        if len(paths) > 1 or not folders:
            raise UsageError("Give --out DIR: only a single folder can be captioned in place.")
        return Sidecars(paths[0], folders[paths[0]], settings)
    root = Path(settings.out).expanduser()
    homes = {path if path in folders else path.parent for path in paths}
    homes |= {Path(other) for other in (settings.captions, settings.images_dir) if other}
    if root.exists() and any(root.samefile(home) for home in homes):
        raise UsageError(f"--out {root} is an input folder: choose another.")
    output = Output(root)
    output.check_is_ours()
    return output


def _trial(tasks: list[Task], output: Output, settings: RunSettings) -> dict[str, int]:
    """The shards that hold the first --limit samples, less those that have enough already."""
    limits, left = {}, settings.limit or 0
    for task in tasks:
        name = task.part.name
        have = read_record(output.audit(name)).samples if name in output.written else 0
        if not output.is_done(name) and have < left:
            limits[name] = left
            with suppress(BrokenTar), task.samples(settings) as samples:
                have = len(samples)
        if (left := left - have) <= 0:
            break
    return limits


def _check_fields(task: Task, settings: RunSettings, only_one: bool) -> None:
    """Opens a shard, so that a wrong field name is refused before any model loads."""
    try:
        with task.samples(settings):
            return
    except BrokenTar:
        if only_one:
            raise
