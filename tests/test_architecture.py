"""Imports run down the layers and never in a circle; each outside library has one home."""

import ast
import graphlib
import importlib.util
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["rules", "cli", "commands", "api", "jobs", "result sets", "report classifier"]
LAYERS += ["export", "query", "ingest", "mining", "model", "scheduler", "storage", "jit", "options"]
LAYERS += ["errors files progress text threads"]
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


def file_of(parts):
    """The file that an imported name comes from."""
    place = ROOT.joinpath(*parts)
    for path in (place / "__init__.py", place.with_name(f"{place.name}.py")):
        if path.is_file():
            return path
    return file_of(parts[:-1])


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too.

    The top `__init__.py` is left out: it names the public calls, and all may read its version.
    """
    graph = {
        path: {file_of(rest) for top, *rest in imports_of(path) if top == "rulevault"}
        for path in SOURCES
    }
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()  # its CycleError lists the circle


def test_only_the_layout_packs_two_numbers_into_a_word():
    raw = {
        ast.LShift: {"32"},
        ast.RShift: {"32"},
        ast.BitAnd: {"LOW", "layout.LOW", str(0xFFFFFFFF)},
    }
    places = {
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in raw
        if raw[type(node.op)] & operands_of(node)
    }
    assert {place.split(":")[0] for place in places} == {"model/layout.py"}, sorted(places)


def operands_of(node):
    """As text, without a cast such as `np.uint64(32)`. `1 << 32` is a number, and has none."""
    sides = [node.left, node.right] if isinstance(node, ast.BinOp) else [node.target, node.value]
    if all(isinstance(side, ast.Constant) for side in sides):
        return set()
    return {
        ast.unparse(side.args[0] if isinstance(side, ast.Call) and side.args else side)
        for side in (sides if isinstance(node.op, ast.BitAnd) else sides[1:])
    }
