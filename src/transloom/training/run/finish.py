"""The end of a run: its best weights are scored on the test split and exported."""

import logging
from collections import defaultdict
from typing import Any

import numpy as np
from lightning.pytorch import Trainer

from transloom.common.atomic import write_text
from transloom.data.direction import directions_of, nearest_direction
from transloom.data.pairs import TokenizedPairs
from transloom.data.token_frequencies import reads_as
from transloom.data.vocabulary import Vocabulary
from transloom.evaluation.report import EvaluationSet, copy_baseline
from transloom.evaluation.scores import corpus_scores, mean_scores, scores_to_log, unseen_scores
from transloom.model import TransloomForConditionalGeneration
from transloom.search.torch_backend import TorchBackend
from transloom.storage.checkpoints import provenance_of, read_checkpoint, restore_network
from transloom.storage.hub_folder import write_hub_folder
from transloom.storage.loading import LoadedModel
from transloom.storage.migration import read_record
from transloom.storage.run_folder import BASE_TEST, RunFolder, TextPairs, write_json
from transloom.translation.translator import BATCH_SIZE, Translator, translate_test_set

from .back_translation import back_translation_report
from .resume import find_resume_point
from .summary import sample_translations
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
        logger.log_metrics(scores_to_log("test", scores["test"]), step=steps)
        logger.finalize("success")  # Lightning has done so once, but a logger may hold back what came since
    wandb_log.finish(metrics, sample_translations(run, LOGGED_SAMPLES), model_files)
    if base_scores := read_record(run).base_scores:
        metrics["before"] = base_scores
    copy_scores = {}
    for direction, (sources, references) in run.read_held_out("test", directions_of(network.config)).items():
        test_set = EvaluationSet(sources, [references])
        copy_scores[direction] = copy_baseline(test_set, direction.target, network.config.bleu_tokenize)
    metrics["copy_baseline"] = mean_scores(copy_scores)
    if report := back_translation_report(run):
        metrics["back_translation"] = report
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
    model = LoadedModel.from_network(network, vocabulary)
    scores: ScoresBySplit = {}
    translations: dict[str, list[str]] = defaultdict(list)
    for name in ["test", BASE_TEST] if run.split(BASE_TEST).exists() else ["test"]:
        by_direction = {}
        for direction, pairs in run.read_held_out(name, directions_of(network.config)).items():
            directed = model.turned_to(nearest_direction(network.config, vocabulary, *direction))
            texts = translate_test_set(Translator(directed), pairs.sources)
            by_direction[direction] = _scores(run, directed, pairs, texts)
            translations[name] += texts
        scores[name] = mean_scores(by_direction)
    return scores, translations["test"]


def _scores(run: RunFolder, model: LoadedModel, pairs: TextPairs, translations: list[str]) -> dict[str, Any]:
    lang, tokenize = model.config.target_lang, model.config.bleu_tokenize
    scores = corpus_scores(translations, [pairs.targets], lang, tokenize)
    scores |= unseen_scores(translations, [pairs.targets], run.was_trained_on(*pairs).tolist(), lang, tokenize)
    if model.config.directions and model.config.token_frequencies:
        scores["wrong_language"] = _share_in_wrong_language(model, translations, pairs.targets)
    return scores


def _share_in_wrong_language(model: LoadedModel, translations: list[str], references: list[str]) -> float:
    """Returns the share of translations that read as another of the model's languages, unlike their references."""

    def is_in_target_language(text: str) -> bool:
        config = model.config
        return reads_as(config.target_lang or "", model.vocabulary.spell(text), config.token_frequencies or {})

    wrong = sum(
        is_in_target_language(reference) and not is_in_target_language(translation)
        for translation, reference in zip(translations, references, strict=True)
    )
    return wrong / len(translations)


def _training_loss(run: RunFolder, network: TransloomForConditionalGeneration, vocabulary: Vocabulary) -> float:
    """Returns the loss on a sample of the training pairs, measured as the validation loss is, to compare the two."""
    pairs = TokenizedPairs.load(run.training_ids, vocabulary)
    offered_pairs = sum(source.size for source in pairs.sources if not source.is_helper)  # the helpers come last
    indices = np.unique(np.linspace(0, offered_pairs - 1, RATED_TRAINING_PAIRS, dtype=int))
    sources, targets = ([ids.tolist() for ids in side] for side in pairs.ids(indices))
    pairs.close()
    logprobs = TorchBackend(network).rate(sources, targets, BATCH_SIZE)
    return -float(np.average(logprobs, weights=[len(target) for target in targets]))
