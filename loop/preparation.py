"""Checks a run's inputs and output, and finds what is left to do. It loads and writes nothing."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from recap.audit.surface.threads import in_threads
from recap.captioning.fitting import Fitter
from recap.data.files import Location, is_same, location
from recap.data.folders import Folder, read_folder
from recap.data.inputs import Inputs, expand, is_tar
from recap.data.tars import BrokenTar
from recap.errors import UsageError
from recap.garbage import collecting_seldom
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import Output
from recap.loop.state.parts import Order, Plan, Task
from recap.loop.state.records import read_record
from recap.loop.state.sidecars import Sidecars
from recap.settings.run import RunSettings
from recap.text.encoders import load_encoder

GALLERY_CARDS, GALLERY_SHARDS = 300, 50


@dataclass(frozen=True)
class Work:
    output: Output
    frozen: Manifest | None  # None on a first start
    plan: Plan
    orders: list[Order]  # this rank's


@collecting_seldom()
def prepare(inputs: Inputs, settings: RunSettings) -> Work:
    paths = expand(inputs)
    if not paths:
        raise UsageError("Name at least one shard or folder of images.")
    if settings.encoder:
        Fitter((*settings.trigger, *settings.class_word), load_encoder(settings.encoder))
    folders = dict(_read_images(path, settings) for path in paths if not is_tar(path))
    output = _output(paths, folders, settings)
    frozen = Manifest.read(output.frozen)
    if frozen and (difference := frozen.difference(settings)):
        raise UsageError(
            f"{output.root} was begun with {difference}: keep to that, or use another --out."
        )
    plan = Plan(output.plan)
    shards = plan.for_shards([path for path in paths if path not in folders], output)
    tasks: dict[str, Task] = {}
    for path in paths:
        found = [shards[path]] if path in shards else []
        if isinstance(path, Path) and (folder := folders.get(path)):
            wanted = [e for e in folder.entries if e.image and (settings.out or not e.caption)]
            found = plan.for_folder(path, folder, wanted, settings.shard_size)
        tasks |= {task.part.name: task for task in found}
    orders = _orders(list(tasks.values()), output, settings)
    if orders and not frozen:
        _check_fields(orders[0].task, settings, only_one=len(tasks) == 1)
    return Work(output, frozen, plan, orders)


def _orders(tasks: list[Task], output: Output, settings: RunSettings) -> list[Order]:
    """A share goes by place among all the shards, so ranks agree whenever each one starts."""
    if settings.limit:
        return _with_cards(_trial(tasks, output, settings))
    share = _with_cards(list(map(Order, tasks)))[settings.rank or 0 :: settings.world_size or 1]
    orders = [order for order in share if not output.is_done(order.name)]
    if settings.retry_failed:
        done = [order for order in share if output.is_done(order.name)]
        records = in_threads(read_record, (output.audit(order.name) for order in done), waits=True)
        failed = (order for order, record in zip(done, records, strict=True) if record.errors)
        orders += [Order(order.task, retry=True) for order in failed]
    return orders


def _with_cards(orders: list[Order]) -> list[Order]:
    """The gallery is drawn from shards at even steps."""
    places = range(0, len(orders), -(-len(orders) // GALLERY_SHARDS) or 1)
    for place in places:
        orders[place] = replace(orders[place], cards=-(-GALLERY_CARDS // len(places)))
    return orders


def _read_images(path: Location, settings: RunSettings) -> tuple[Path, Folder]:
    if not (isinstance(path, Path) and path.is_dir()):
        raise UsageError(f"{path} is neither a .tar shard nor a folder of images.")
    folder = read_folder(path, settings, recursive=True)
    if not any(entry.image for entry in folder.entries):
        raise UsageError(f"There are no images or shards in {path}.")
    if folder.bad_records and not settings.out:
        raise UsageError(f"Cannot tell which images have captions: {folder.bad_records[0]}.")
    return path, folder


def _output(paths: list[Location], folders: dict[Path, Folder], settings: RunSettings) -> Output:
    if not settings.out:
        if len(paths) > 1 or not folders:
            raise UsageError("Give --out DIR: only a single folder can be captioned in place.")
        return Sidecars(*next(iter(folders.items())), settings)
    root = location(settings.out, writing=True)
    homes = {path if path in folders else path.parent for path in paths}
    homes |= {Path(other) for other in (settings.captions, settings.images_dir) if other}
    if any(is_same(root, home) for home in homes):
        raise UsageError(f"--out {root} is an input folder: choose another.")
    output = Output(root, tars=not settings.captions_only)
    output.check_is_ours()
    return output


def _trial(tasks: list[Task], output: Output, settings: RunSettings) -> list[Order]:
    """The shards that hold the first --limit samples, less those that have enough already."""
    orders, left = [], settings.limit or 0
    for task in tasks:
        name = task.part.name
        have = read_record(output.audit(name)).samples if name in output.written else 0
        if not output.is_done(name) and have < left:
            orders.append(Order(task, limit=left))
            with suppress(BrokenTar), task.samples(settings) as samples:
                have = len(samples)
        if (left := left - have) <= 0:
            break
    return orders


def _check_fields(task: Task, settings: RunSettings, only_one: bool) -> None:
    """Opens a shard, so that a wrong field name is refused before any model loads."""
    try:
        with task.samples(settings):
            return
    except BrokenTar:
        if only_one:
            raise
