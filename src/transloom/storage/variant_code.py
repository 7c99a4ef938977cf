"""The code of a variant, which is a user's own subclass of the model, in the form in which it is stored.

transformers loads a model's code from one flat folder, whose files import each other as `from .module import name`. So
a variant's file is stored with its imports rewritten, beside the files of `model/` and any of the user's that it needs.
"""

import ast
import atexit
import hashlib
import importlib
import importlib.util
import json
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from transloom.common.errors import InputError
from transloom.model import TransloomForConditionalGeneration
from transloom.model.saving import files_of_module

Network = TransloomForConditionalGeneration

# A file of the user's gets a prefix if it is named like one of ours, any of which may end up in the same folder.
_OUR_FILES = frozenset(path.name for path in Path(__file__).parents[1].rglob("*.py"))
_ENTRY_MODULE = "modeling_variant"
_ENTRY_CODE = '''"""The classes that transformers loads. The variant itself is in {module}.py."""

from .{module} import {name} as Variant


class VariantConfig(Variant.config_class):
    # Where Transloom is installed, its own type would make transformers take the standard model in place of this one.
    model_type = "transloom-variant"


class {name}(Variant):
    config_class = VariantConfig
'''


@dataclass(frozen=True)
class VariantCode:
    """All the code of a model's class. It is only text until `run` is called."""

    class_path: str  # "module.Class"
    files: dict[str, str]  # the code of each file, by its name

    @classmethod
    def in_folder(cls, location: str, class_path: str) -> "VariantCode":
        """Reads the code in a model folder or a Hub repository."""
        files = files_of_module(location, class_path.rpartition(".")[0])
        return cls(class_path, {name: importlib.util.decode_source(code) for name, code in files.items()})

    def run(self) -> type[Network]:
        """Imports the code, and returns its class. Call this only for code that the user has named or trusts."""
        package = (
            "transloom_variant_" + hashlib.sha256(json.dumps(self.files, sort_keys=True).encode()).hexdigest()[:16]
        )
        if package not in sys.modules:
            # The files last as long as the process, because `save_pretrained` copies them.
            folder = tempfile.mkdtemp(prefix="transloom-variant-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            for name, code in self.files.items():
                Path(folder, Path(name).name).write_text(code, encoding="utf-8", newline="\n")
            sys.modules[package] = ModuleType(package)
            sys.modules[package].__path__ = [folder]

        module_name, _, class_name = self.class_path.rpartition(".")
        try:
            network_class = getattr(importlib.import_module(f"{package}.{module_name}"), class_name)
        except Exception as error:  # anyone's code may raise anything
            raise InputError(f"The stored code of {class_name} does not run here: {error!r}") from error
        network_class.register_for_auto_class("AutoModelForSeq2SeqLM")
        network_class.config_class.register_for_auto_class()
        return network_class

    def differs_from(self, other: "VariantCode") -> bool:
        """Whether the class is another, or the user's own files differ in more than their comments and layout."""
        return self.class_path != other.class_path or self._own_statements() != other._own_statements()

    def _own_statements(self) -> dict[str, str]:
        own_files = self.files.keys() - _OUR_FILES - {f"{_ENTRY_MODULE}.py"}
        return {name: ast.dump(ast.parse(self.files[name])) for name in own_files}


# A class's files are read once, so a run that is under way stores the code that it runs, even if they are edited.
_CODE_BY_CLASS: dict[type[Network], VariantCode] = {}


def code_of(network_class: type[Network]) -> VariantCode:
    """Returns the code of a variant, or refuses code that could not be loaded from a model folder."""
    if network_class not in _CODE_BY_CLASS:
        _CODE_BY_CLASS[network_class] = _read_code(network_class)
    return _CODE_BY_CLASS[network_class]


def _read_code(network_class: type[Network]) -> VariantCode:
    module, name = sys.modules[network_class.__module__], network_class.__name__
    path = Path(str(module.__file__))
    if not issubclass(network_class, Network):  # it was loaded from stored code, which has its own copy of our class
        return VariantCode.in_folder(str(path.parent), f"{path.stem}.{name}")

    files = {f"{_ENTRY_MODULE}.py": _ENTRY_CODE.format(module=_flat_name(module), name=name)}
    waiting = [module]
    while waiting:
        module = waiting.pop()
        if (file_name := f"{_flat_name(module)}.py") not in files:
            files[file_name], imported = _flattened(module)
            waiting += imported
    return VariantCode(f"{_ENTRY_MODULE}.{name}", files)


def _flat_name(module: ModuleType) -> str:
    """Returns the name that a module has in the flat folder."""
    if module.__name__.startswith("transloom."):
        return module.__name__.rpartition(".")[2]
    name = module.__name__.replace(".", "_")
    return f"own_{name}" if f"{name}.py" in _OUR_FILES or name == _ENTRY_MODULE else name


def _flattened(module: ModuleType) -> tuple[str, list[ModuleType]]:
    """Returns a module's code with its imports rewritten for the flat folder, and the modules that must go with it."""
    code = importlib.util.decode_source(Path(str(module.__file__)).read_bytes())
    tree = ast.parse(code)
    # What only runs when the file is a script is left out, with whatever it imports.
    scripts = [node for node in tree.body if _is_main_block(node)]
    replacements: dict[ast.stmt, str] = dict.fromkeys(scripts, "")
    imported: list[ModuleType] = []
    for statement in tree.body:
        if statement in scripts:
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.Import) and any(_must_travel(alias.name, module) for alias in node.names):
                raise _import_refusal(module, node, "Write it as `from MODULE import NAME`.")
            if isinstance(node, ast.ImportFrom) and (origins := _origins(node, module)):
                imports = [f"from .{_flat_name(origin)} import {', '.join(names)}" for origin, names in origins.items()]
                replacements[node] = ("\n" + " " * node.col_offset).join(imports)
                imported += origins

    lines = code.encode().split(b"\n")  # ast counts columns in bytes
    for node in sorted(replacements, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        lines[first : last + 1] = [before + replacements[node].encode() + after]
    return b"\n".join(lines).decode(), imported


def _is_main_block(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse


def _origins(node: ast.ImportFrom, importer: ModuleType) -> dict[ModuleType, list[str]]:
    """Returns the names that a statement imports, by the module that they are to come from. A library has none."""
    module_name = importlib.util.resolve_name("." * node.level + (node.module or ""), importer.__package__)
    if not _must_travel(module_name, importer):
        return {}
    module = importlib.import_module(module_name)
    origins: dict[ModuleType, list[str]] = {}
    for alias in node.names:
        origin: Any = module
        if hasattr(module, "__path__"):  # a package only passes on what one of its modules defines
            origin = sys.modules.get(getattr(getattr(module, alias.name, None), "__module__", ""))
        if origin is None or hasattr(origin, "__path__"):
            raise _import_refusal(importer, node, "Import each class or function from the file that defines it.")
        if origin.__name__.startswith("transloom.") and not origin.__name__.startswith("transloom.model."):
            raise _import_refusal(importer, node, "Of Transloom, a model folder holds only `transloom.model`.")
        origins.setdefault(origin, []).append(ast.unparse(alias))
    return origins


def _must_travel(module_name: str, importer: ModuleType) -> bool:
    """Whether a module is ours or the user's, and not a library that a model's users can install."""
    package = module_name.partition(".")[0]
    if package in ("transloom", importer.__name__.partition(".")[0]):
        return True
    if package in sys.stdlib_module_names:
        return False
    path = Path(str(importer.__file__))
    import_root = path.parents[importer.__name__.count(".")]
    if import_root.name in ("site-packages", "dist-packages"):
        return False
    # A folder without an __init__.py may be anything, such as wandb's logs, so it counts only if it has the module.
    module_path = import_root.joinpath(*module_name.split("."))
    return module_path.with_suffix(".py").is_file() or (import_root / package / "__init__.py").is_file()


def _import_refusal(module: ModuleType, node: ast.stmt, cure: str) -> InputError:
    return InputError(
        f"{module.__file__}, line {node.lineno}: `{ast.unparse(node)}` would not work in an exported model. {cure}"
    )
