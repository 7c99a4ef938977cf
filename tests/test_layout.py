"""Imports point one way, as docs/architecture.md says."""

import ast
import re
import shutil
import sys
from importlib.util import resolve_name

import pytest
from support import COMMAND, ROOT, process, write_lines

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


@pytest.mark.slow
def test_the_packages_that_need_no_torch_do_not_load_it():
    folders = ("common", "text", "corpus", "translation", "documents")
    paths = [path.relative_to(PACKAGE.parent) for folder in folders for path in (PACKAGE / folder).rglob("[a-z]*.py")]
    # The pipeline is a transformers class, and only exported models import it.
    modules = [".".join(path.with_suffix("").parts) for path in paths if path.stem != "translation_pipeline"]
    script = f"import sys, {', '.join(modules)}; print('torch' in sys.modules)"
    assert process(sys.executable, "-c", script).out.strip() == "False"


def test_training_and_translating_work_without_the_leaves(tiny_fit, tmp_path):
    leaves = shutil.ignore_patterns("explain", "serving", "documents", "__pycache__")
    copy = shutil.copytree(PACKAGE, tmp_path / "src" / "transloom", ignore=leaves)
    options = {"env": {"PYTHONPATH": str(copy.parent)}, "cwd": tmp_path}
    assert "No module named" in process(sys.executable, "-c", "import transloom.explain", expect=1, **options).err
    assert "test BLEU" in process(*COMMAND, *tiny_fit, "--trainer.max_steps", 2, "--run_dir", "run", **options).out
    assert process(*COMMAND, "translate", "run", stdin=b"I love you.\n", **options).out.count("\n") == 1


def test_the_core_is_as_the_manual_lists_it():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    names = re.findall(r"^\| \d+ \| `(\S+)`", page, re.MULTILINE)
    stated = int(re.search(r"about ([\d,]+) lines", page)[1].replace(",", ""))
    assert sum((PACKAGE / name).read_text("utf-8").count("\n") for name in names) == pytest.approx(stated, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["--help", "fit --help", "score"])
def test_quick_commands_do_not_load_torch(command, tmp_path):
    text = write_lines(tmp_path / "text", ["a b c d"])
    flags = ["--hypothesis", text, "--reference", text, "--lang", "en"] if command == "score" else []
    report = process(sys.executable, "-X", "importtime", "-m", "transloom", *command.split(), *flags).err
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "transloom.cli.main" in loaded and not loaded & {"torch", "transformers", "lightning"}


def test_every_public_name_exists():
    assert [getattr(transloom, name).__name__ for name in transloom.__all__] == transloom.__all__
