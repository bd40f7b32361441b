import json
from itertools import count

import pytest
from support.lora_sets import as_flags, write_set

from recap.audit.lora.checks import audit_lora
from recap.data.folders import read_folder
from recap.settings.base import load_settings
from recap.settings.lora import LoraSettings


@pytest.fixture
def make_set(tmp_path):
    """Write captions to a new folder. A path is taken as a set already."""
    numbers = count()

    def make(captions):
        if not isinstance(captions, list | dict):
            return captions
        return write_set(tmp_path / f"set{next(numbers)}", captions)

    return make


@pytest.fixture
def audit(make_set):
    def run(captions, recursive=False, encoder=None, **options):
        folder = read_folder(make_set(captions), recursive=recursive)
        return audit_lora(folder, load_settings(LoraSettings, options), encoder=encoder)

    return run


@pytest.fixture
def baseline(make_set):
    """caption-audit's JSON report, or None where it gives up."""
    cli = pytest.importorskip("caption_audit.cli")

    def run(captions, **options):
        arguments = cli.build_parser().parse_args(as_flags(options))
        return json.loads(json.dumps(cli.analyze(str(make_set(captions)), arguments)))

    return run
