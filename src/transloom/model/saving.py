"""Keeps `pipeline("translation")` working when a loaded model is saved or pushed again."""

from pathlib import Path

from transformers import PreTrainedConfig
from transformers.utils import cached_file


def carry_pipeline_files(config: PreTrainedConfig, folder: Path) -> None:
    """transformers copies a model's code, but not the pipeline file that its config names."""
    for task, pipeline in list(getattr(config, "custom_pipelines", {}).items()):
        name = pipeline["impl"].split(".")[0] + ".py"
        try:
            code = Path(str(cached_file(str(config.name_or_path), name))).read_bytes()
        except (OSError, ValueError):
            # The model's origin is gone. The weights matter more than the pipeline.
            del config.custom_pipelines[task]
        else:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(code)
