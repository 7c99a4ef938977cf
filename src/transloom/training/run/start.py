"""Building the module and the data module from a plan: from the corpus for a new run, or from what a run has stored."""

import logging
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from lightning.pytorch import seed_everything

from transloom.common.errors import InputError, setting
from transloom.corpus import builtin
from transloom.corpus.report import corpus_report, short_form
from transloom.corpus.settings import listed
from transloom.corpus.split_names import HELD_OUT
from transloom.corpus.splits import Corpus
from transloom.data.prepare import TokenizedPairs, prepare
from transloom.storage.card import Provenance, public_name
from transloom.storage.checkpoints import provenance_of, restore_network
from transloom.storage.run_folder import BASE_TEST, TextPairs, write_hashes, write_json

from ..datamodule import TranslationData
from ..module import TranslationModule
from ..network import build_network
from .base import Base
from .finish import score_test_splits
from .plan import FreshStart, RunPlan, corpus_lock
from .resume import ResumePoint

log = logging.getLogger(__name__)

FEW_PAIRS = 5000


class Learner(NamedTuple):
    """What a Trainer is given, and what the model card will say about it."""

    module: TranslationModule
    data: TranslationData
    provenance: Provenance


def build_from_corpus(plan: RunPlan, start: FreshStart) -> Learner:
    settings, corpus, base = plan.settings, start.corpus, start.base
    with corpus_lock(settings.data):
        pairs = prepare(corpus["train"], settings.data, base.vocabulary if base else None)
    seed = seed_everything(settings.seed_everything, verbose=False)
    network = build_network(settings.model, settings.data, pairs, base.network if base else None, start.keeps_task)
    held_out = {name: TextPairs(*corpus[name].texts()) for name in HELD_OUT}
    return Learner(
        TranslationModule(settings.model, network, pairs.vocabulary, seed),
        TranslationData(settings.data, pairs.vocabulary, held_out, pairs, seed),
        _provenance(plan, corpus),
    )


def _provenance(plan: RunPlan, corpus: Corpus) -> Provenance:
    names, base_model = listed(plan.settings.data.corpus), plan.settings.model.init_from
    return Provenance(
        corpus=", ".join(public_name(name) for name in names),
        corpus_hash=xxhash.xxh3_64_hexdigest("".join(split.fingerprint() for split in corpus.values()).encode()),
        pairs={name: len(split) for name, split in corpus.items()},
        credit=" ".join(builtin.CREDITS[name] for name in names if name in builtin.CREDITS),
        base_model=public_name(base_model) if base_model else "",
        overlap={name: int(corpus["train"].repeats(corpus[name].sentence_hashes()).sum()) for name in HELD_OUT},
        base_overlap_unknown=not plan.record.knows_all_sentences(),
    )


def build_from_checkpoint(plan: RunPlan, start: ResumePoint) -> Learner:
    run, settings = plan.run, plan.settings
    network, vocabulary = restore_network(start.checkpoint)
    try:
        pairs = None if start.training_done else TokenizedPairs.load(run.training_ids, vocabulary)
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{run.training_ids} is missing or damaged, so the run cannot resume. To go on from its weights, "
            f"start a new run with {setting('model.init_from', str(run.best_checkpoint()))}"
        ) from error
    held_out = {name: run.read_split(name) for name in HELD_OUT}
    seed = seed_everything(settings.seed_everything, verbose=False)
    return Learner(
        TranslationModule(settings.model, network, vocabulary, seed),
        TranslationData(settings.data, vocabulary, held_out, pairs, seed),
        provenance_of(start.checkpoint),
    )


def store_start(plan: RunPlan, start: FreshStart, learner: Learner) -> None:
    """Writes into the run's folder all that it needs to resume without its corpus, and tells the user about it."""
    run = plan.run
    plan.record.write(run)
    plan.record.write_config(run)
    for name, split in learner.data.held_out.items():
        run.write_split(name, split)
    if learner.data.train:
        learner.data.train.save(run.training_ids)
    trained = start.corpus["train"].sentence_hashes()
    if start.base_data:
        trained = np.concatenate([trained, start.base_data.trained])
        write_hashes(run.base_test_hashes, start.base_data.tested)
    write_hashes(run.trained_hashes, trained)
    report = corpus_report(start.corpus, plan.settings.data)
    write_json(run.corpus_report, report)

    _announce(plan, start, learner, report)
    if start.base and start.keeps_task:
        _score_base(plan, start.base, learner.module)
    elif start.base:
        log.info("The base model has another direction, so this run takes the settings for a new model.")


def _announce(plan: RunPlan, start: FreshStart, learner: Learner, report: dict[str, Any]) -> None:
    log.info("%s", short_form(report))
    for warning in report["warnings"]:
        log.warning("%s", warning)
    pair_count = len(start.corpus["train"])
    if pair_count < FEW_PAIRS and not start.base:
        log.warning(
            "%s training pairs are too few to learn a language from, so expect poor translations. Add pairs, or "
            "fine-tune a model with %s.",
            f"{pair_count:,}",
            setting("model.init_from"),
        )
    if start.chosen:
        choices = " ".join(setting(name, value) for name, value in start.chosen.items())
        log.info("Chosen for this corpus and device, and open to any flag: %s", choices)
    network = learner.module.network
    parameters, tokens = f"{network.num_parameters():,}", f"{network.config.vocab_size:,}"
    log.info("Run %s: %s parameters, %s tokens of vocabulary.", plan.run, parameters, tokens)


def _score_base(plan: RunPlan, base: Base, module: TranslationModule) -> None:
    """Scores the weights that the run starts from, now, because the base may be gone when the run ends."""
    log.info("Scoring the base model, before any training.")
    if base.run:
        plan.run.write_split(BASE_TEST, base.run.read_split("test"))
    network = deepcopy(module.network).to(plan.process.device).eval()
    scores, _ = score_test_splits(plan.run, network, module.vocabulary)
    replace(plan.record, base_scores=scores).write(plan.run)
