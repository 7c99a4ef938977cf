"""Building the module and the data module from a plan: from the corpus for a new run, or from what a run has stored."""

import logging
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from lightning.pytorch import seed_everything

from transloom.common.errors import InputError, setting
from transloom.corpus.split_names import HELD_OUT
from transloom.data.direction import directions_of
from transloom.data.pairs import TokenizedPairs
from transloom.storage.checkpoints import our_entry, provenance_of, restore_network, write_checkpoint
from transloom.storage.run_folder import BASE_TEST, write_hashes, write_json

from ..base import Base
from ..datamodule import TranslationData
from ..hardware import keep_few_kernels
from ..module import TranslationModule
from ..network import named_class
from ..start import Start
from .back_translation import store_monolingual
from .finish import score_test_splits
from .plan import RunPlan
from .resume import ResumePoint

log = logging.getLogger(__name__)


class Learner(NamedTuple):
    """What a Trainer is given."""

    module: TranslationModule
    data: TranslationData


def build_learner(plan: RunPlan) -> Learner:
    seed_everything(plan.settings.seed_everything, verbose=False)
    if isinstance(plan.start, ResumePoint):
        return _from_checkpoint(plan, plan.start)
    start = plan.start
    pairs = start.tokenize()
    return Learner(
        TranslationModule.from_network(start.model, start.build_network(pairs), pairs.vocabulary, start.provenance()),
        TranslationData.from_prepared(start.data, pairs.vocabulary, start.held_out(), pairs),
    )


def _from_checkpoint(plan: RunPlan, start: ResumePoint) -> Learner:
    run, settings = plan.run, plan.settings
    network, vocabulary = restore_network(start.checkpoint, settings.trust_remote_code, named_class(settings.model))
    try:
        pairs = None if start.training_done else TokenizedPairs.load(run.training_ids, vocabulary)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"{run.training_ids} is missing or damaged, so the run cannot resume. To go on from its weights, "
            f"start a new run with {setting('model.init_from', str(run.best_checkpoint()))}"
        ) from error
    held_out = {name: run.read_held_out(name, directions_of(network.config)) for name in HELD_OUT}
    return Learner(
        TranslationModule.from_network(settings.model, network, vocabulary, provenance_of(start.checkpoint)),
        TranslationData.from_prepared(settings.data, vocabulary, held_out, pairs),
    )


def store_start(plan: RunPlan, start: Start, learner: Learner) -> None:
    """Writes into the run's folder all that it needs to resume without its corpus, and tells the user about it."""
    run = plan.run
    plan.record.write(run)
    plan.record.write_config(run)
    for name, split in learner.data.held_out.items():
        run.write_split(name, split)
    if learner.data.train:
        learner.data.train.save(run.training_ids)
    monolingual = store_monolingual(run, start.mixture, start.data)
    trained = np.concatenate([start.mixture.sentence_hashes("train"), *monolingual])
    if start.base_data:
        trained = np.concatenate([trained, start.base_data.trained])
        write_hashes(run.base_test_hashes, start.base_data.tested)
    write_hashes(run.trained_hashes, trained)
    write_json(run.corpus_report, start.announce())

    network = learner.module.network
    parameters, tokens = f"{network.num_parameters():,}", f"{network.config.vocab_size:,}"
    log.info("Run %s: %s parameters, %s tokens of vocabulary.", plan.run, parameters, tokens)
    if start.base and start.keeps_task:
        _score_base(plan, start.base, learner.module)
    elif start.base:
        log.info("The base model lacks a direction, so this run takes the settings for a new model.")
    if plan.process.world_size > 1:
        _store_first_weights(plan, learner.module)


def _store_first_weights(plan: RunPlan, module: TranslationModule) -> None:
    """Writes the checkpoint that the other processes wait for. They build from it, and never read the corpus."""
    entry = our_entry(module.network, module.vocabulary, module.provenance, training_done=False)
    checkpoint = {"global_step": 0, "state_dict": module.state_dict(), "transloom": entry}
    write_checkpoint(checkpoint | {"base_handicap": plan.base_handicap}, plan.run.start)


def _score_base(plan: RunPlan, base: Base, module: TranslationModule) -> None:
    """Scores the weights that the run starts from, now, because the base may be gone when the run ends."""
    log.info("Scoring the base model, before any training.")
    keep_few_kernels()  # the module would be too late with this, because the limits are read at the first product
    if base.run:
        directions = directions_of(module.network.config)
        base_test = {direction: base.run.read_split("test", base.own_direction(direction)) for direction in directions}
        plan.run.write_split(BASE_TEST, base_test)
    network = deepcopy(module.network).to(plan.process.device).eval()
    scores, _ = score_test_splits(plan.run, network, module.vocabulary)
    replace(plan.record, base_scores=scores).write(plan.run)
