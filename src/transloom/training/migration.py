"""The only code that knows format 1, which release 0.1.0 wrote.

A run of format 1 did not store its training pairs, so an unfinished one needs its corpus once more. It has already
learned from the pairs as they were, so the guards that came later are turned off for it.
"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from transloom.common.errors import InputError
from transloom.corpus.corpus import HELD_OUT, Split, cleaned_splits, sample
from transloom.corpus.hashes import sentence_hashes
from transloom.corpus.privacy import umask_for, withholding
from transloom.data.prepare import prepare
from transloom.data.settings import DataSettings
from transloom.data.tokenizer import load_tokenizer
from transloom.storage.checkpoints import FORMAT_VERSION, check_format, read_checkpoint
from transloom.storage.run_folder import RunFolder, read_hashes, read_json, write_hashes

from .flags import Config, as_flags, with_flags
from .provenance import CORPUS_ROLES, hashes_by_role
from .record import RunRecord
from .resume import refuse_changes

log = logging.getLogger(__name__)

# What a run did that was started before these settings existed.
_ABSENT_SETTINGS = {
    "--model.length_offset": 0,
    "--data.reverse_fraction": 0.0,
    "--data.token_dropout": 0.0,
    "--data.consistency": 0.0,
    "--data.placeholder_rate": 0.0,
}
# A config could give these as null.
_OPEN_SETTINGS = [
    "--data.vocab_size", "--data.batch_tokens", "--data.reverse_fraction", "--data.token_dropout",
    "--data.placeholder_rate", "--model.d_model", "--model.d_ff", "--model.num_heads", "--model.encoder_layers",
    "--model.decoder_layers", "--model.learning_rate", "--model.dropout", "--model.weight_decay",
    "--trainer.max_epochs",
]  # fmt: skip
_EPOCHS_WITHOUT_A_BUDGET = 15
_LATER_GUARDS = ["left_out", "error_cell", "ragged", "swapped", "wrong_language", "slipped", "mixed_script"]
MIN_SHARED_SENTENCES = 0.9


def read_record(run: RunFolder) -> RunRecord:
    """Returns run.json as today's format has it. Its `format_version` stays that of the folder."""
    stored = read_json(run.identity)
    try:
        check_format(stored["format_version"], run.identity)
        return _record_of_format_1(run, stored) if stored["format_version"] == 1 else RunRecord(**stored)
    except (KeyError, TypeError, yaml.YAMLError) as error:
        raise InputError(f"{run.identity} or {run.config.name} is damaged: {error!r}") from error


def _record_of_format_1(run: RunFolder, stored: dict[str, Any]) -> RunRecord:
    config = yaml.safe_load(run.config.read_bytes()) if run.config.exists() else {}
    identity = {flag: value for flag, value in stored["identity"].items() if flag.startswith("--")}
    record = RunRecord(stored["wandb_id"], _completed(with_flags(config or {}, identity)), format_version=1)
    record.base_weights = stored["identity"]["the weights of --model.init_from"]
    record.replaced = dict.fromkeys(_OPEN_SETTINGS)
    if run.last.exists() or run.best.exists():
        rules = record.replaced["--data.disable_rules"] = identity["--data.disable_rules"]
        record.settings = with_flags(record.settings, {"--data.disable_rules": [*rules, *_LATER_GUARDS]})
    return record


def migrate_config(config: Config, path: Path) -> Config:
    """Returns a config as it is or, if it is the config.yaml of a run of format 1, with what that left unsaid."""
    run = RunFolder(path.parent)
    if path == run.config and run.identity.exists() and read_record(run).format_version == 1:
        return _completed(config)
    return config


def _completed(config: Config) -> Config:
    flags = as_flags(config)
    missing = {flag: value for flag, value in _ABSENT_SETTINGS.items() if flag not in flags}
    has_steps = int(flags.get("--trainer.max_steps") or -1) > 0
    if not (flags.get("--trainer.max_epochs") or flags.get("--trainer.max_time") or has_steps):
        missing["--trainer.max_epochs"] = _EPOCHS_WITHOUT_A_BUDGET
    return with_flags(config, missing)


def migrate_run(run: RunFolder, record: RunRecord, settings: DataSettings, checkpoint: Path) -> RunRecord:
    """Stores an unfinished run's training pairs. run.json comes last, so an interruption leaves a run of format 1."""
    log.info("%s is from an earlier release. Its corpus is read once more, to store its training pairs.", run)
    train = _training_pairs(run, settings)
    prepared = prepare(
        {"train": train}, settings, load_tokenizer(read_checkpoint(checkpoint)["transloom"]["tokenizer"])
    )
    trained, sentences = read_hashes(run.trained_hashes), train.sentence_hashes()
    identity = read_json(run.identity)["identity"]
    then = identity["the corpus's train split"]
    if then != f"{len(train)} pairs (hash {train.fingerprint()})":
        shared = np.isin(sentences, trained).mean(), np.isin(trained, sentences).mean()
        change = f"the corpus's train split: was {then.partition(' (')[0]}, is now {len(train)} pairs"
        if not min(shared) >= MIN_SHARED_SENTENCES:
            refuse_changes(run, [f"{change}, and fewer than nine in ten of their sentences are the same"])
        log.warning("The run goes on with nearly the same pairs (%s, %.1f%% the same).", change, 100 * min(shared))
    _report_guards(run, replace(settings, disable_rules=identity["--data.disable_rules"]))

    files = hashes_by_role(settings)
    umask = umask_for((Path(name) for hashes in files.values() for name in hashes), run.path)
    names = {f"--data.{role}": getattr(settings, role) for role in CORPUS_ROLES}
    record = replace(
        record, settings=with_flags(record.settings, names), files=files, umask=umask, format_version=FORMAT_VERSION
    )
    for path in (path for path in run.path.rglob("*") if umask and not path.is_symlink()):
        path.chmod(path.stat().st_mode & ~umask)
    with withholding(umask):
        prepared.save(run.training_ids)
        write_hashes(run.trained_hashes, np.concatenate([trained, sentences]))
        record.write_config(run)
        record.write(run)
    return record


def _training_pairs(run: RunFolder, settings: DataSettings) -> Split:
    """Reads the corpus by today's rules, cuts nothing, and takes out the held-out pairs that the run has stored."""
    splits = cleaned_splits(settings.corpus, settings)
    if "train" not in splits:
        refuse_changes(run, ["the corpus has no train split"])
    train = splits["train"]
    for name in HELD_OUT:
        sources, targets = run.read_split(name)
        if name not in splits:
            train.drop(name, train.holds_pairs(sources, targets))
        elif settings.remove_overlap:
            train.drop("overlap", train.repeats(sentence_hashes(sources + targets)))
    sample(train, settings)
    return train


def _report_guards(run: RunFolder, settings: DataSettings) -> None:
    """Says what the guards would have found, had they been on."""
    try:
        origins = [split.origin for split in cleaned_splits(settings.corpus, settings).values()]
    except InputError as error:
        findings = [str(error).partition("\n")[0]]
    else:
        findings = [
            f"{len(rows):,} {guard}"
            for origin in origins
            for guard, rows in (origin.repaired | origin.dropped).items()
            if guard in _LATER_GUARDS
        ]
    overlap = sum(read_json(run.corpus_report)["overlap"].values()) if run.corpus_report.exists() else 0
    if overlap and not settings.remove_overlap:
        findings.insert(0, f"{overlap:,} overlap")
    if findings:
        log.warning(
            "This run has learned from its pairs as they were, so it goes on with --data.disable_rules [%s]. A new "
            "run would have found: %s",
            ",".join(_LATER_GUARDS),
            "; ".join(findings),
        )
