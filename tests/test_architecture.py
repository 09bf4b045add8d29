"""Imports run down the layers, and each outside library has one home."""

import ast
import importlib.util
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["rules", "cli", "commands", "api", "jobs", "result sets", "report classifier"]
LAYERS += ["export", "query", "ingest", "mining", "model", "scheduler", "storage", "jit", "options"]
LAYERS += ["errors files progress text"]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}
HOMES = {"lmdb": "storage", "numba": "jit", "llvmlite": "jit", "distributed": "scheduler"}
SOURCES = [
    path for name in RANK for path in [*ROOT.glob(f"{name}.py"), *ROOT.glob(f"{name}/**/*.py")]
]


def imports_of(path):
    package = ".".join(["rulevault", *path.relative_to(ROOT).parts[:-1]])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", RANK)
def test_imports(layer):
    paths = [
        path for path in SOURCES if path.relative_to(ROOT).parts[0].removesuffix(".py") == layer
    ]
    assert paths
    for path in paths:
        for top, *rest in imports_of(path):
            assert HOMES.get(top, layer) == layer, (path, top)
            if top == "rulevault" and rest and rest[0] in RANK:
                assert RANK[rest[0]] >= RANK[layer], (path, rest)
                if rest[0] in ("storage", "scheduler") and rest[0] != layer:
                    public = importlib.import_module(f"rulevault.{rest[0]}").__all__
                    assert rest[1] in public, (path, rest)


def test_every_package_is_installed():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    folders = {".".join(["rulevault", *path.relative_to(ROOT).parts[:-1]]) for path in SOURCES}
    assert set(settings["tool"]["setuptools"]["packages"]) == folders
    assert {path.stem for path in ROOT.glob("*.py")} <= {*RANK, "__init__"}
