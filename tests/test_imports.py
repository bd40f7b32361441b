"""Imports run one way."""

import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
LAYERS = {"data": 1, "engines": 2, "captioning": 3, "audit": 4, "loop": 5, "cli": 6, "__main__": 6}


def modules():
    for package, folder in SETUP["package-dir"].items():
        for path in (ROOT / folder).rglob("*.py"):
            yield (
                [*package.split("."), *path.relative_to(ROOT / folder).with_suffix("").parts],
                path,
            )


def test_no_module_imports_from_a_later_layer():
    backwards = []
    for name, path in modules():
        tree = ast.parse(path.read_text(encoding="utf-8"))
        if name == ["recap", "sample"] or name == ["recap", "__init__"]:  # they name types only
            tree.body = [node for node in tree.body if not isinstance(node, ast.If)]
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("recap."):
                imported = node.module.split(".")[1]
                if LAYERS.get(imported, 0) > max(LAYERS.get(name[1], 0), 1):
                    backwards.append((".".join(name), node.module))
    assert backwards == []
