"""Keeps `pipeline("translation")` working when a loaded model is saved or pushed again. It is no part of the model."""

from pathlib import Path

from transformers import PreTrainedConfig
from transformers.dynamic_module_utils import get_relative_imports
from transformers.utils import cached_file


def carry_pipeline_files(config: PreTrainedConfig, folder: Path) -> None:
    """Copies the pipeline that a config names into a new model folder. transformers copies only the model's code."""
    for task, pipeline in list(getattr(config, "custom_pipelines", {}).items()):
        module_name = pipeline["impl"].split(".")[0]
        try:
            files = _files_of_module(str(config.name_or_path), module_name)
        except (OSError, ValueError):
            # The folder that the model came from is gone. The weights matter more than the pipeline.
            del config.custom_pipelines[task]
            continue
        folder.mkdir(parents=True, exist_ok=True)
        for name, code in files.items():
            (folder / name).write_bytes(code)


def _files_of_module(origin: str, module_name: str) -> dict[str, bytes]:
    """Returns the code of a module in a folder or Hub repository, and of all that it imports from there."""
    files: dict[str, bytes] = {}
    waiting = [module_name]
    while waiting:
        name = f"{waiting.pop()}.py"
        if name not in files:
            path = Path(str(cached_file(origin, name)))
            files[name] = path.read_bytes()
            waiting += get_relative_imports(path)
    return files
