"""Imports run one way, and `--help` loads nothing heavy."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import replica

PACKAGE = Path(replica.__file__).parent
LAYERS = [
    "errors",
    "writing",
    "stopping",
    "processes",
    "numerics",
    "models",
    "theory",
    "simulate",
    "plot",
    "gallery",
    "cli",
    "__main__",
]
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
    if path.stem != "__init__"
}


def imports(path):
    """The package's modules that a file names anywhere, even inside a function or only for types."""
    named = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            named |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return {name.removeprefix("replica.") for name in named if name.startswith("replica.")} & set(MODULES)


def test_no_module_imports_a_higher_layer_or_itself_by_a_detour():
    graph = {name: imports(path) for name, path in MODULES.items()}
    height = {name: LAYERS.index(name.split(".")[0]) for name in graph}
    assert [(name, used) for name in graph for used in graph[name] if height[used] > height[name]] == []
    TopologicalSorter(graph).prepare()


def test_help_loads_nothing_heavy():
    script = "import sys; from replica.cli.main import main; main(['--help']); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr.decode().split()
    assert not {"numba", "pandas", "matplotlib", "scipy"} & set(loaded)
