import ast
from pathlib import Path

import grimp
import numpy as np
from scipy.sparse.csgraph import connected_components

import mklbench
from mklbench.extension.registry import registry

ROOT = Path(__file__).parents[1]


def nodes(*folders):
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        yield from ((path, node) for node in ast.walk(ast.parse(path.read_text())))


def test_the_framework_names_no_penalty_but_the_estimators_default():
    names = set(registry().names("penalties")) - set(registry().names("kernels"))
    names.remove("slope")  # also a column of rates.csv, and an argument of Terms
    found = [
        (path.name, node.value)
        for path, node in nodes("mklbench")
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert found == [("model_spec.py", "mixed")]


def test_only_migrations_name_a_dataset_a_parameter_of_one_or_a_loss():
    known, names = registry(), {*registry().names("losses")}
    for name in known.names("datasets"):
        names |= {name, *known.entry("datasets", name).cls.model_fields}
    names -= {*known.names("kernels"), *mklbench.Design.model_fields, "id", "noise"}
    found = {
        path.name
        for path, node in nodes("mklbench")
        if isinstance(node, ast.Constant) and node.value in names
    }
    # These define the losses, each kind of target's default, and the base class of sparse designs.
    targets = {"classes.py", "numbers.py", "survival.py"}
    assert found == {"losses.py", "cox.py", *targets, "designs.py", "migrations.py"}


def test_built_in_plugins_import_only_the_public_api():
    for path, node in nodes("plugins", "datasets"):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "mklbench":
            assert node.module == "mklbench", path
            assert {alias.name for alias in node.names} <= set(mklbench.__all__), path


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("mklbench", cache_dir=None)
    modules = np.array(sorted(graph.modules))
    imports = [np.isin(modules, [*graph.find_modules_directly_imported_by(m)]) for m in modules]
    _, circle = connected_components(np.array(imports), connection="strong")
    assert modules[np.bincount(circle)[circle] > 1].tolist() == []


def test_one_module_imports_mlflow():
    def imported(node):
        return [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]

    imports = [
        (path, node)
        for path, node in nodes("mklbench")
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert {
        path.name for path, node in imports if "mlflow" in {n.split(".")[0] for n in imported(node)}
    } == {"client.py"}
