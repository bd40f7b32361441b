"""Prints docs/settings.md from the definitions of the settings. A test keeps the page current."""

import click

from recap.cli.main import main

HEAD = """# Settings

Each setting is a flag, a key of a `--config` TOML file (with dashes or underscores), and a keyword
of the [Python function](python.md). Flags win over the file, and a misspelt name is refused with
the nearest one. `python scripts/settings_page.py` prints this page.

| setting | commands | meaning |
| --- | --- | --- |
"""
TAIL = """
| variable | meaning |
| --- | --- |
| `RECAP_API_KEY` | the key of a `--server` |
| `RECAP_CACHE_DIR` | where judges' answers are cached |
| `RECAP_SIGLIP` | a folder with a copy of SigLIP 2, for a machine with no network |
| `CUDA_VISIBLE_DEVICES` | the GPUs to use; `-1` for none |
| `RECAP_TRACEBACK` | `1` shows the traceback of an unforeseen error |
| `NO_COLOR` | no colours |
"""


def page() -> str:
    context = click.Context(main)
    commands: dict[tuple[str, str], list[str]] = {}
    for name in ("run", "audit", "repair", "review", "filter"):
        command = main.get_command(context, name)
        for option in command.params if command else ():
            if record := option.get_help_record(context):
                commands.setdefault(record, []).append(name)
    rows = (
        (f"`{flag}`", ", ".join(names), " ".join(meaning.split()))
        for (flag, meaning), names in sorted(commands.items())
    )
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in rows)
    return HEAD + "".join(f"| {line} |\n" for line in lines) + TAIL


if __name__ == "__main__":
    print(page(), end="")
