"""Opening what earlier releases stored. This is the only code that knows format 1, which release 0.1.0 wrote.

A run of format 1 did not store its training pairs, so an unfinished one needs its corpus once more. It has already
learned from the pairs as they were, so the corpus guards that came later are turned off for it.
"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from transloom.common.errors import InputError, setting
from transloom.corpus.corpus import cleaned_splits
from transloom.corpus.hashes import sentence_hashes
from transloom.corpus.mixture import Mixture
from transloom.corpus.privacy import umask_for, withholding
from transloom.corpus.settings import CORPUS_SETTINGS, GuardError
from transloom.corpus.split_names import HELD_OUT
from transloom.corpus.splits import Corpus, Split, sample
from transloom.data.prepare import prepare
from transloom.data.settings import DataSettings
from transloom.data.vocabulary import Vocabulary

from .record import Config, RunRecord, by_name, hash_corpus_files, with_values
from .run_folder import FORMAT_VERSION, RunFolder, read_hashes, read_json, write_hashes

log = logging.getLogger(__name__)

# A run that was started before these settings existed behaved as if it had these values.
_LATER_SETTINGS = {
    "model.activation": "relu",
    "model.length_offset": 0,
    "data.consistency": 0.0,
    "data.placeholder_rate": 0.0,
    "data.noise_rate": 0.0,
}
_REMOVED_DATA_SETTINGS = ("reverse_fraction", "token_dropout")
# The user may have left these to be chosen automatically.
_AUTOMATIC_SETTINGS = [
    "data.vocab_size", "data.batch_tokens", "data.placeholder_rate",
    "model.d_model", "model.d_ff", "model.num_heads", "model.encoder_layers", "model.decoder_layers",
    "model.learning_rate", "model.dropout", "model.weight_decay", "trainer.max_epochs",
]  # fmt: skip
_EPOCHS_WITHOUT_A_BUDGET = 15
_LATER_GUARDS = [
    "left_out", "error_cell", "ragged", "swapped", "wrong_language", "slipped", "mixed_script",
    "decomposed", "entities", "mojibake", "lost_characters",
]  # fmt: skip
# Lightning stores a callback's state under the name of its class.
_RENAMED_CALLBACKS = {"Schedule": "Clock", "Checkpointer": "Selection"}
MIN_SHARED_SENTENCES = 0.9


def _refuse_later_format(version: int, path: Path | str) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this Transloom reads up to {FORMAT_VERSION}. Upgrade Transloom."
        )


def migrate_checkpoint(checkpoint: dict[str, Any], path: Path | str) -> dict[str, Any]:
    """Returns a checkpoint that has been read from `path` as today's format has it."""
    version = checkpoint["transloom"]["format_version"]
    _refuse_later_format(version, path)
    if version == 1:
        states = checkpoint["callbacks"]
        checkpoint["callbacks"] = {_RENAMED_CALLBACKS.get(name, name): state for name, state in states.items()}
    return checkpoint


def read_record(run: RunFolder) -> RunRecord:
    """Returns a run's record as today's format has it. Its `format_version` stays that of the folder."""
    stored = read_json(run.record)
    try:
        _refuse_later_format(stored["format_version"], run.record)
        if stored["format_version"] == 1:
            return _record_of_format_1(run, stored)
        return RunRecord(**stored)
    except (KeyError, TypeError, yaml.YAMLError) as error:
        raise InputError(f"{run.record} or {run.config.name} is damaged: {error!r}") from error


def _record_of_format_1(run: RunFolder, stored: dict[str, Any]) -> RunRecord:
    """Format 1 kept the settings that affect the weights under their flags, and the others only in config.yaml."""
    identity = stored["identity"]
    config = yaml.safe_load(run.config.read_bytes()) if run.config.exists() else None
    values = {flag.removeprefix("--"): value for flag, value in identity.items() if flag.startswith("--")}
    settings = _with_unstated_values(_without_removed_settings(with_values(config or {}, values)))
    given = with_values(settings, dict.fromkeys(_AUTOMATIC_SETTINGS))
    if run.last.exists() or run.best.exists():
        settings = with_values(settings, {"data.disable_rules": [*values["data.disable_rules"], *_LATER_GUARDS]})
    base_weights = identity["the weights of --model.init_from"]
    return RunRecord(stored["wandb_id"], settings, given, base_weights=base_weights, format_version=1)


def migrate_config(config: Config, path: Path) -> Config:
    """Returns a config without the settings that are gone. A run's of format 1 also gets what it left unstated."""
    if removed := [name for name in by_name(config) if name.removeprefix("data.") in _REMOVED_DATA_SETTINGS]:
        log.warning("%s has settings that Transloom no longer has. It goes on without: %s", path, ", ".join(removed))
        config = _without_removed_settings(config)
    run = RunFolder(path.parent)
    if path == run.config and run.is_run() and read_record(run).format_version == 1:
        return _with_unstated_values(config)
    return config


def _without_removed_settings(config: Config) -> Config:
    values = by_name(config)
    for name in _REMOVED_DATA_SETTINGS:
        values.pop(f"data.{name}", None)
    return with_values({}, values)


def _with_unstated_values(config: Config) -> Config:
    stated = by_name(config)
    unstated = {name: value for name, value in _LATER_SETTINGS.items() if name not in stated}
    has_steps = int(stated.get("trainer.max_steps") or -1) > 0
    if not (stated.get("trainer.max_epochs") or stated.get("trainer.max_time") or has_steps):
        unstated["trainer.max_epochs"] = _EPOCHS_WITHOUT_A_BUDGET
    return with_values(config, unstated)


def with_time_as_steps(record: RunRecord, checkpoint: dict[str, Any], max_seconds: float) -> RunRecord:
    """Format 1's schedule followed the clock. This gives it the steps that keep the run at its place in it."""
    done, spent_seconds = checkpoint["global_step"], checkpoint["callbacks"]["Clock"]["seconds"]
    steps = max(done + 1, round(done * max_seconds / spent_seconds))
    if (own_steps := record.settings["trainer"]["max_steps"]) > 0:
        steps = min(steps, own_steps)
    settings = with_values(record.settings, {"trainer.max_steps": steps, "trainer.max_time": None})
    return replace(record, settings=settings)


def migrate_run(run: RunFolder, record: RunRecord, settings: DataSettings, vocabulary: Vocabulary) -> None:
    """Stores an unfinished run's training pairs. run.json comes last, so an interruption leaves a run of format 1."""
    log.info("%s is from an earlier release. Its corpus is read once more, to store its training pairs.", run)
    train = _training_pairs(run, settings)
    pairs = prepare(Mixture(settings, {settings.directions[0]: {"train": train}}), settings, vocabulary)
    _refuse_other_pairs(run, train)
    _report_guards(run, replace(settings, disable_rules=record.given["data"]["disable_rules"]))

    files = hash_corpus_files(settings)
    umask = umask_for((Path(name) for hashes in files.values() for name in hashes), run.path)
    if umask:
        for path in run.path.rglob("*"):
            if not path.is_symlink():
                path.chmod(path.stat().st_mode & ~umask)
    corpus_names = {f"data.{name}": getattr(settings, name) for name in CORPUS_SETTINGS}
    record = replace(
        record,
        settings=with_values(record.settings, corpus_names),
        files=files,
        umask=umask,
        format_version=FORMAT_VERSION,
    )
    with withholding(umask):
        pairs.save(run.training_ids)
        write_hashes(run.trained_hashes, np.concatenate([read_hashes(run.trained_hashes), train.sentence_hashes()]))
        record.write_config(run)
        record.write(run)


def _training_pairs(run: RunFolder, settings: DataSettings) -> Split:
    """Reads the corpus by today's rules, cuts nothing, and takes out the held-out pairs that the run has stored."""
    splits = _cleaned_splits(settings)
    if "train" not in splits:
        raise run.different_run_error(["the corpus has no train split"])
    train = splits["train"]
    for name in HELD_OUT:
        sources, targets = run.read_split(name)
        if name not in splits:
            train.drop(name, train.holds_pairs(sources, targets))
        elif settings.remove_overlap:
            train.drop("overlap", train.repeats(sentence_hashes(sources + targets)))
    sample(train, settings.max_pairs, settings.split_seed)
    return train


def _cleaned_splits(settings: DataSettings) -> Corpus:
    [direction] = settings.directions
    return cleaned_splits(settings.corpus_names, settings.for_direction(direction))


def _refuse_other_pairs(run: RunFolder, train: Split) -> None:
    """Accepts the pairs that the run was trained on, or nearly those, since today's rules may read a few otherwise."""
    recorded = read_json(run.record)["identity"]["the corpus's train split"]
    if recorded == f"{len(train)} pairs (hash {train.fingerprint()})":
        return
    earlier, current = read_hashes(run.trained_hashes), train.sentence_hashes()
    shared = min(np.isin(current, earlier).mean(), np.isin(earlier, current).mean())
    change = f"the corpus's train split: was {recorded.partition(' (')[0]}, is now {len(train)} pairs"
    if not shared >= MIN_SHARED_SENTENCES:  # written so, it also refuses the NaN of an empty split
        raise run.different_run_error([f"{change}, and fewer than nine in ten of their sentences are the same"])
    log.warning("The run goes on with nearly the same pairs (%s, %.1f%% the same).", change, 100 * shared)


def _report_guards(run: RunFolder, settings: DataSettings) -> None:
    """Says what the later guards would have found, had they been on."""
    findings = []
    overlap = sum(read_json(run.corpus_report)["overlap"].values()) if run.corpus_report.exists() else 0
    if overlap and not settings.remove_overlap:
        findings.append(f"{overlap:,} overlap")
    try:
        for split in _cleaned_splits(settings).values():
            affected = split.origin.repaired | split.origin.dropped
            findings += [f"{len(rows):,} {guard}" for guard, rows in affected.items() if guard in _LATER_GUARDS]
    except GuardError as error:
        findings.append(error.finding)
    except InputError as error:
        findings.append(str(error))
    if findings:
        log.warning(
            "This run has learned from its pairs as they were, so it goes on with %s. A new run would have found: %s",
            setting("data.disable_rules", _LATER_GUARDS),
            "; ".join(findings),
        )
