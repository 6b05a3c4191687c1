"""No module imports itself by way of others, even from inside a function."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import cypix

ROOT = Path(cypix.__file__).parent


def test_there_is_no_import_circle():
    files = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in ROOT.rglob("*.py")
    }
    imports = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imports[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = [f"{node.module}.{alias.name}" for alias in node.names]
                imports[name] |= {each if each in files else node.module for each in inner}
    assert "cypix._core.chunks" in imports["cypix._core.tiles"]  # an import inside a function
    TopologicalSorter(imports).prepare()  # raises CycleError, which lists the circle
