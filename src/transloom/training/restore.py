"""Setting up a module and its data to score a checkpoint, as `validate`, `test` and `predict` do."""

import logging
from dataclasses import fields
from pathlib import Path

from transloom.common.errors import InputError
from transloom.corpus.corpus import read_split
from transloom.corpus.settings import CorpusSettings
from transloom.data.settings import DataSettings
from transloom.storage.checkpoints import read_checkpoint, restore_network
from transloom.storage.run_folder import RunFolder
from transloom.text.languages import other_direction_warning

from .datamodule import TranslationData
from .module import TranslationModule

log = logging.getLogger(__name__)


def restore_for_scoring(
    module: TranslationModule,
    data: TranslationData,
    split: str,
    run: RunFolder | None,
    ckpt_path: str | Path | None,
    trained_with: DataSettings,
    changed_model_settings: set[str],
) -> None:
    network, tokenizer = restore_network(read_checkpoint(_checkpoint(run, ckpt_path)))
    owners = {
        "beam_size": (network.generation_config, "num_beams"),
        "length_penalty": (network.generation_config, "length_penalty"),
        "length_offset": (network.config, "length_offset"),
        "bleu_tokenize": (network.config, "bleu_tokenize"),
    }
    for name in changed_model_settings & set(owners):
        setattr(*owners[name], getattr(module.settings, name))
    module.network, module.tokenizer = network, tokenizer
    data.settings.source_lang = data.settings.source_lang or network.config.source_lang or ""
    data.settings.target_lang = data.settings.target_lang or network.config.target_lang or ""
    directions = ([owner.source_lang or "", owner.target_lang or ""] for owner in (network.config, data.settings))
    if warning := other_direction_warning(*directions):
        log.warning("%s", warning)
    data.hold_out(split, _pairs(split, data.settings, trained_with, run), tokenizer)


def _checkpoint(run: RunFolder | None, ckpt_path: str | Path | None) -> Path:
    if run and ckpt_path in (None, "best", "last"):
        return run.last if ckpt_path == "last" else run.best_checkpoint()
    if ckpt_path is None:
        raise InputError("Name the run with --run_dir, or a checkpoint with --ckpt_path.")
    return Path(ckpt_path).expanduser()


def _pairs(split: str, now: DataSettings, then: DataSettings, run: RunFolder | None) -> tuple[list[str], list[str]]:
    """The run's own copy of the split, unless a --data flag asks for other pairs."""
    if (override := getattr(now, split)) and override != getattr(then, split):
        return read_split(override, split, now)
    if now.corpus != then.corpus:
        return read_split(now.corpus, split, now)
    if not run:
        raise InputError(f"This checkpoint lies in no run, so name the pairs with --data.{split} or --data.corpus.")
    names = {field.name for field in fields(CorpusSettings)} - {"validation", "test"}
    if changed := sorted(name for name in names if getattr(now, name) != getattr(then, name)):
        raise InputError(
            f"--data.{changed[0]} cannot change the pairs that the run has stored, and a split that was cut again "
            f"could hold training pairs. Leave it out, or name other pairs with --data.{split}."
        )
    return run.read_split(split)
