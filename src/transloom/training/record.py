"""`run.json`: what makes a run this run. A resumed run takes its settings from here, and derives nothing again."""

from dataclasses import asdict, dataclass, field
from typing import Any

import yaml

from transloom.common.atomic import write_text
from transloom.storage.checkpoints import FORMAT_VERSION
from transloom.storage.run_folder import RunFolder, write_json

from .flags import Config, Flags


@dataclass
class RunRecord:
    wandb_id: str
    settings: Config  # every one, with the value that the run uses
    # What the user gave where the run uses another value, such as None for a setting that the rule chose.
    replaced: Flags = field(default_factory=dict)
    # For "corpus", "validation" and "test": each file's path, and the SHA-256 of its bytes.
    files: dict[str, dict[str, str]] = field(default_factory=dict)
    base_weights: str = ""  # a hash
    knows_base: bool = False  # whether the run's hashes cover all that its base model was trained on
    base_scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # for each split, before any training
    umask: int = 0  # the permissions that the corpus withholds, and so the run does too
    format_version: int = FORMAT_VERSION

    def knows_all_sentences(self) -> bool:
        """Whether the run's hashes cover all that its model was trained on."""
        return self.knows_base or not self.settings["model"].get("init_from")

    def write_config(self, run: RunFolder) -> None:
        """Writes the settings for people to read, and for `--config` to repeat the run with."""
        write_text(run.config, yaml.safe_dump(self.settings, allow_unicode=True, sort_keys=False))

    def write(self, run: RunFolder) -> None:
        write_json(run.identity, asdict(self))
