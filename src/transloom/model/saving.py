"""Keeps a saved model together with its code. It is no part of the model."""

from pathlib import Path

from transformers import PreTrainedConfig
from transformers.dynamic_module_utils import get_relative_imports
from transformers.utils import cached_file


def refuse_config_of_variant(config: PreTrainedConfig, standard_class: str) -> None:
    """Refuses a config that a subclass has saved. Its weights may fit the standard model, and mean something else."""
    if config.architectures and config.architectures != [standard_class]:
        raise ValueError(
            f"This model is a {config.architectures[0]}, which {standard_class} would run wrongly. Load it with its "
            "own class."
        )


def carry_pipeline_files(config: PreTrainedConfig, folder: Path) -> None:
    """Copies the pipeline that a config names into a new model folder. transformers copies only the model's code."""
    for task, pipeline in list(getattr(config, "custom_pipelines", {}).items()):
        module_name = pipeline["impl"].split(".")[0]
        try:
            files = files_of_module(str(config.name_or_path), module_name)
        except (OSError, ValueError):
            # The folder that the model came from is gone. The weights matter more than the pipeline.
            del config.custom_pipelines[task]
            continue
        folder.mkdir(parents=True, exist_ok=True)
        for name, code in files.items():
            (folder / name).write_bytes(code)


def files_of_module(origin: str, module_name: str) -> dict[str, bytes]:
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
