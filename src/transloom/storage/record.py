"""`run.json`, the record of what makes a run this run. A resumed run takes its settings from here."""

import hashlib
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml

from transloom.common.atomic import write_text
from transloom.common.errors import InputError
from transloom.corpus.mixture import input_paths
from transloom.corpus.settings import CORPUS_SETTINGS
from transloom.data.settings import DataSettings

from .run_folder import FORMAT_VERSION, RunFolder, write_json

Config = dict[str, Any]  # a run's settings as files hold them, such as {"model": {"d_model": 128}}
FileHashes = dict[str, str]  # the SHA-256 of each file's bytes, by its path


@dataclass(frozen=True)
class RunRecord:
    wandb_id: str
    settings: Config  # every setting, with the value that the run uses
    given: Config  # the same as the user first gave them, so with None for those that were chosen automatically
    files: dict[str, FileHashes] = field(default_factory=dict)  # for each setting that names files
    base_weights: str = ""  # the hash of the weights that a fine-tuned run started from
    knows_base: bool = False  # whether the run's sentence hashes cover all that its base model was trained on
    base_scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # for each split, before any training
    umask: int = 0  # the permissions that the corpus withholds, and so the run does too
    format_version: int = FORMAT_VERSION

    def knows_all_sentences(self) -> bool:
        """Whether the run's sentence hashes cover all that its model was trained on."""
        return self.knows_base or not self.settings["model"].get("init_from")

    def write(self, run: RunFolder) -> None:
        write_json(run.record, asdict(self))

    def write_config(self, run: RunFolder) -> None:
        """Writes config.yaml, for people to read and to repeat the run with."""
        write_text(run.config, yaml.safe_dump(self.settings, allow_unicode=True, sort_keys=False))


def by_name(config: Config) -> dict[str, Any]:
    """Returns a config's values by their full names, such as "model.d_model"."""
    values: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            values |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            values[key] = value
    return values


def with_values(config: Config, values: dict[str, Any]) -> Config:
    """Returns a copy of a config in which the settings with these full names have these values."""
    config = deepcopy(config)
    for full_name, value in values.items():
        section, _, name = full_name.rpartition(".")
        owner = config.setdefault(section, {}) if section else config
        owner[name] = value
    return config


def hash_corpus_files(settings: DataSettings) -> dict[str, FileHashes]:
    """Returns the file hashes of each setting that names text to learn from or to score on."""
    return {name: hash_files(name, settings) for name in (*CORPUS_SETTINGS, "monolingual")}


def hash_files(setting_name: str, settings: DataSettings) -> FileHashes:
    """Returns the hashes of the files that a setting names. A Hub dataset has none."""
    return {str(path): _sha256(path) for path in input_paths(setting_name, settings)}


def edited_files(stored: FileHashes, setting_name: str, settings: DataSettings) -> list[str]:
    """Returns the corpus's files whose content has none of the stored hashes. A corpus that is gone has none."""
    current = {name: _sha256(Path(name)) for name in stored if Path(name).is_file()}
    if current:
        with suppress(InputError, FileNotFoundError):  # what is left of the corpus may be no corpus
            for path in input_paths(setting_name, settings):
                if str(path) not in current:
                    current[str(path)] = _sha256(path)
    known = set(stored.values())
    return [name for name, file_hash in current.items() if file_hash not in known]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
