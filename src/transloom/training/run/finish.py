"""The end of a run: its best weights are scored on the test split and exported."""

import logging
from typing import Any

import numpy as np
from lightning.pytorch import Trainer

from transloom.common.atomic import write_text
from transloom.data.prepare import TokenizedPairs
from transloom.data.vocabulary import Vocabulary
from transloom.evaluation.report import EvaluationSet, copy_baseline
from transloom.evaluation.scores import METRIC_NAMES, corpus_scores, unseen_scores
from transloom.model import TransloomForConditionalGeneration
from transloom.search.backend import TorchBackend
from transloom.storage.checkpoints import provenance_of, read_checkpoint, restore_network
from transloom.storage.hub_folder import write_hub_folder
from transloom.storage.loading import LoadedModel
from transloom.storage.migration import read_record
from transloom.storage.run_folder import BASE_TEST, RunFolder, write_json
from transloom.translation.translator import BATCH_SIZE, Translator, translate_test_set

from .resume import find_resume_point
from .summary import first_translations
from .wandb_log import WandbLog

log = logging.getLogger(__name__)

LOGGED_SAMPLES = 50
RATED_TRAINING_PAIRS = 300
ScoresBySplit = dict[str, dict[str, Any]]


def finish_run(
    run: RunFolder,
    trainer: Trainer,
    steps: int,
    wandb_log: WandbLog,
    network_class: type[TransloomForConditionalGeneration],
) -> None:
    """Scores and exports the best checkpoint of a run that has made all its `steps`."""
    checkpoint = read_checkpoint(run.best_checkpoint())
    network, vocabulary = restore_network(checkpoint, named_class=network_class)
    provenance = provenance_of(checkpoint)
    del checkpoint  # with the optimizer's state, it is several times the size of the network
    log.info("Translating the test split with the best weights, from step %d.", provenance.steps)
    scores, translations = score_test_splits(run, network.to(trainer.strategy.root_device), vocabulary)
    write_text(run.test_translations, "".join(f"{line}\n" for line in translations))
    provenance.scores["test"] = scores["test"]
    model_files = write_hub_folder(network, vocabulary, provenance, run.model)

    metrics = {**provenance.scores, **scores, "best_step": provenance.steps, "parameters": network.num_parameters()}
    for logger in trainer.loggers:
        logger.log_metrics({f"test/{name}": scores["test"][name] for name in METRIC_NAMES}, step=steps)
        logger.finalize("success")  # Lightning has done so once, but a logger may hold back what came since
    wandb_log.finish(metrics, first_translations(run, LOGGED_SAMPLES), model_files)
    if base_scores := read_record(run).base_scores:
        metrics["before"] = base_scores
    sources, references = run.read_split("test")
    config = network.config
    metrics["copy_baseline"] = copy_baseline(
        EvaluationSet(sources, [references]), config.target_lang or "", config.bleu_tokenize
    )
    if run.training_ids.exists():  # a run that has made all its steps can finish without them
        metrics["train"] = {"loss": _training_loss(run, network, vocabulary)}
    write_json(run.metrics, metrics | {"steps": steps, "stopped_early": _stopped_early(run)})


def _stopped_early(run: RunFolder) -> bool:
    """Whether the run ran out of patience. Its checkpoint is asked, since an earlier process may have trained it."""
    end = find_resume_point(run)
    return bool(end and end.checkpoint["callbacks"]["Selection"].get("stopped_early"))


def score_test_splits(
    run: RunFolder, network: TransloomForConditionalGeneration, vocabulary: Vocabulary
) -> tuple[ScoresBySplit, list[str]]:
    """Returns the scores on the run's test split and on its base run's, and the translations of the run's own."""
    translator = Translator(LoadedModel.from_network(network, vocabulary))
    lang, tokenize = network.config.target_lang, network.config.bleu_tokenize
    scores: ScoresBySplit = {}
    translations = {}
    for name in ["test", BASE_TEST] if run.split(BASE_TEST).exists() else ["test"]:
        sources, references = run.read_split(name)
        translations[name] = translate_test_set(translator, sources)
        was_seen = run.was_trained_on(sources, references).tolist()
        scores[name] = corpus_scores(translations[name], [references], lang, tokenize)
        scores[name] |= unseen_scores(translations[name], [references], was_seen, lang, tokenize)
    return scores, translations["test"]


def _training_loss(run: RunFolder, network: TransloomForConditionalGeneration, vocabulary: Vocabulary) -> float:
    """Returns the loss on a sample of the training pairs, measured as the validation loss is, to compare the two."""
    pairs = TokenizedPairs.load(run.training_ids, vocabulary)
    indices = np.unique(np.linspace(0, len(pairs.rows) - 1, RATED_TRAINING_PAIRS, dtype=int))
    sources, targets = ([ids.tolist() for ids in side] for side in pairs.ids(indices))
    pairs.close()
    logprobs = TorchBackend(network).rate(sources, targets, BATCH_SIZE)
    return -float(np.average(logprobs, weights=[len(target) for target in targets]))
