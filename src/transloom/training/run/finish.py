"""The end of a run: its best weights are scored on the test split and exported, and the user gets a summary."""

import logging
from itertools import islice
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer

from transloom.common.atomic import write_text
from transloom.common.errors import command_line
from transloom.common.files import File
from transloom.data.vocabulary import Vocabulary
from transloom.evaluation.scores import METRIC_NAMES, corpus_scores, describe_scores, unseen_scores
from transloom.model import TransloomForConditionalGeneration
from transloom.storage.checkpoints import provenance_of, read_checkpoint, restore_network
from transloom.storage.hub_folder import write_hub_folder
from transloom.storage.loading import LoadedModel
from transloom.storage.migration import read_record
from transloom.storage.run_folder import BASE_TEST, RunFolder, read_json, write_json
from transloom.storage.variant import unknown_part
from transloom.translation.translator import Translator, translate_test_set

from .wandb_log import WandbLog

log = logging.getLogger(__name__)

LOGGED_SAMPLES, PRINTED_SAMPLES = 50, 3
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
    wandb_log.finish(metrics, _samples(run, LOGGED_SAMPLES), model_files)
    if base_scores := read_record(run).base_scores:
        metrics["before"] = base_scores
    write_json(run.metrics, metrics | {"steps": steps})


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


def _samples(run: RunFolder, count: int) -> list[tuple[str, str, str]]:
    """Returns the source, the reference and the translation of the first test pairs."""
    return list(islice(zip(*run.read_split("test"), File(run.test_translations).lines(), strict=True), count))


def summary(run: RunFolder, wandb_folder: Path | None) -> str:
    """Returns what a user wants to know of a finished run: its scores, some translations, and what to do next."""
    metrics = read_json(run.metrics)
    paragraphs = [describe_scores(metrics["test"], prefix="test ")]
    if "before" in metrics:
        paragraphs.append(_before_and_after(metrics))
    for source, reference, translation in _samples(run, PRINTED_SAMPLES):
        paragraphs.append(f"  source       {source}\n  reference    {reference}\n  translation  {translation}")
    trust = ["--trust_remote_code"] if _has_variant(run) else []
    if run.model.is_dir():
        next_steps = f"The model is in {run.model}. Try it:\n  {command_line('transloom', 'translate', run, *trust)}"
    else:
        next_steps = f"{run.model} is gone. To write it again:\n  {command_line('transloom', 'export', run, run.model)}"
    if wandb_folder:
        relative_folder = run.path / wandb_folder.relative_to(run.path.resolve())
        next_steps += f"\nTo see the run in W&B:\n  {command_line('wandb', 'sync', relative_folder)}"
    return "\n\n".join([*paragraphs, next_steps])


def _has_variant(run: RunFolder) -> bool:
    config = run.model / "config.json"
    return config.is_file() and unknown_part(read_json(config)) is not None


def _before_and_after(metrics: dict[str, Any]) -> str:
    titles = {"test": "this run's test split", BASE_TEST: "the base run's test split"}
    lines = [f"{'BLEU':27}before   after"]
    for split, before in metrics["before"].items():
        lines.append(f"  {titles[split]:25}{before['bleu']:6.2f}  {metrics[split]['bleu']:6.2f}")
    if metrics["best_step"] == 0:
        lines.append(
            "Training never beat the base model on the validation split, so the export has the base's weights."
        )
    return "\n".join(lines)
