"""Keeps `pipeline("translation")` working when a loaded model is saved or pushed again."""

from pathlib import Path

from transformers import PreTrainedConfig
from transformers.dynamic_module_utils import get_relative_imports
from transformers.utils import cached_file


def carry_pipeline_files(config: PreTrainedConfig, folder: Path) -> None:
    """transformers copies a model's code, but not the pipeline that its config names."""
    for task, pipeline in list(getattr(config, "custom_pipelines", {}).items()):
        try:
            files = files_of_module(str(config.name_or_path), pipeline["impl"].split(".")[0])
        except (OSError, ValueError):
            # The model's origin is gone. The weights matter more than the pipeline.
            del config.custom_pipelines[task]
            continue
        folder.mkdir(parents=True, exist_ok=True)
        for name, code in files.items():
            (folder / name).write_bytes(code)


def files_of_module(origin: str, module: str) -> dict[str, bytes]:
    """Returns the code of a module in a folder or Hub repository, and of all that it imports from there."""
    files: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = f"{waiting.pop()}.py"
        if name not in files:
            path = Path(str(cached_file(origin, name)))
            files[name] = path.read_bytes()
            waiting += get_relative_imports(path)
    return files
