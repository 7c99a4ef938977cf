"""Imports point one way, as docs/architecture.md says."""

import ast
import sys
from importlib.util import resolve_name

import pytest
from support import ROOT, process, write_lines

import transloom

PACKAGE = ROOT / "src" / "transloom"
# A package may import only those before it.
ORDER = [
    "model", "common", "text", "corpus", "data", "search", "storage", "translation", "evaluation", "training",
    "documents", "explain", "serving", "cli",
]  # fmt: skip


def imports_of(folder):
    for path in (PACKAGE / folder).rglob("*.py"):
        package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield resolve_name("." * node.level + (node.module or ""), package).split(".")


@pytest.mark.parametrize("folder", [path.parent.name for path in sorted(PACKAGE.glob("*/__init__.py"))])
def test_imports_point_one_way(folder):
    imports = list(imports_of(folder))
    assert {parts[1] for parts in imports if parts[0] == "transloom" and parts[1:]} <= set(
        ORDER[: ORDER.index(folder) + 1]
    )
    assert folder in ("training", "cli") or "lightning" not in {parts[0] for parts in imports}


def test_the_model_needs_only_torch_and_transformers():
    assert {parts[0] for parts in imports_of("model")} - sys.stdlib_module_names == {
        "torch",
        "transformers",
        "transloom",
    }


@pytest.mark.parametrize("command", ["--help", "score"])
def test_quick_commands_do_not_load_torch(command, tmp_path):
    text = write_lines(tmp_path / "text", ["a b c d"])
    flags = ["--hypothesis", text, "--reference", text, "--lang", "en"] if command == "score" else []
    report = process(sys.executable, "-X", "importtime", "-m", "transloom", command, *flags).err
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "transloom.cli.main" in loaded and not loaded & {"torch", "transformers", "lightning"}


def test_every_public_name_exists():
    assert [getattr(transloom, name).__name__ for name in transloom.__all__] == transloom.__all__
