"""After any run or repair in place, stopped anywhere, one `undo` restores every byte."""

import os
import random
from itertools import cycle, product

import pytest
from support.folders import LAYOUTS, every_stop, make_folder, put_back, state_of

import recap

_QUICK = {"no_judge": True, "rounds": 0, "shard_size": 1}
COMMANDS = {
    "text repair": lambda folder, _url, **more: recap.repair(folder, text_only=True, **more),
    "repair": lambda folder, url, **more: recap.repair(folder, server=url, no_judge=True, **more),
    "run": lambda folder, url, **more: recap.run(folder, server=url, **_QUICK, **more),
    "overwrite": lambda folder, url, **more: recap.run(
        folder, server=url, overwrite=True, **_QUICK | {"shard_size": 3}, **more
    ),
}
# RECAP_TEST_SEED=N tries every command on every layout. Without it they take turns.
SEED = os.environ.get("RECAP_TEST_SEED")
CASES = [*(product(LAYOUTS, COMMANDS) if SEED else zip(LAYOUTS, cycle(COMMANDS)))]


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _descriptor: None)


def undo(folder):
    if list(folder.glob(".recap/repair-*/record.json")):
        assert not recap.undo(folder).kept


@pytest.mark.parametrize(("layout", "command"), CASES)
def test_one_undo_restores_every_byte(tmp_path, server, layout, command):
    chance, root = random.Random(f"{SEED} {layout} {command}"), tmp_path.resolve() / "root"
    folder, options = root / "set", make_folder(root, layout, chance)
    original = state_of(root)
    with every_stop(root) as stops:
        COMMANDS[command](folder, server.url, **options)
    finished = state_of(root)
    assert finished != original
    # Stops that differ only in recap's reports are alike to undo.
    stops = list({_for_undo(stop): stop for stop in stops}.values())
    for stop in stops:
        put_back(root, stop)
        undo(folder)
        assert state_of(root) == original

    put_back(root, chance.choice(stops[1:-1]))
    COMMANDS[command](folder, server.url, **options)
    assert state_of(root).keys() >= finished.keys()
    with every_stop(root) as stops:
        undo(folder)
    for stop in stops:
        put_back(root, stop)
        undo(folder)
        assert state_of(root) == original


def _for_undo(state):
    return frozenset(
        (path, content)
        for path, content in state.items()
        if ".recap" not in path.parts or path.parent.name.startswith("repair-")
    )
