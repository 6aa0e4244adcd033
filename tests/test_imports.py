"""The package's folders are layers: each imports only from those before it, even inside a function."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from itertools import combinations
from pathlib import Path

import ppl_models as ppl

ROOT = Path(ppl.__file__).parent
ORDER = [
    *("core", "data", "families", "terms", "inference", "base"),
    *("linear", "shift", "personalized"),
    *("estimands", "evaluation", "report", "storage", "cli"),
]
FILES = {path.relative_to(ROOT).with_suffix("").parts: path for path in ROOT.glob("*/**/*.py")}


def imported(module):
    """The modules of the package that one imports, each as the parts of its path."""
    package = ".".join(["ppl_models", *module[:-1]])
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names = [source, *(f"{source}.{each.name}" for each in node.names)]
        elif isinstance(node, ast.Import):
            names = [each.name for each in node.names]
        else:
            continue
        for top, *parts in (name.split(".") for name in names):
            if top == "ppl_models":
                yield from {tuple(parts), (*parts, "__init__")} & FILES.keys()


IMPORTS = [(module, other) for module in FILES for other in imported(module) if other != module]


def test_a_folder_imports_only_from_earlier_folders():
    assert {module[0] for module in FILES} == set(ORDER)
    upward = set(combinations(ORDER, 2))
    assert [(module, other) for module, other in IMPORTS if (module[0], other[0]) in upward] == []


def test_only_one_module_asks_a_model_for_its_internals():
    asked = [
        (module, node.attr)
        for module, path in FILES.items()
        if module[0] in ("estimands", "evaluation", "report")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)
        if ast.unparse(node.value) != "self"
    ]
    assert asked == []  # `base.fitted` does


def test_no_modules_import_each_other_in_a_circle():
    graph = TopologicalSorter()
    for module, other in IMPORTS:
        graph.add(module, other)
    graph.prepare()  # its error names the circle
