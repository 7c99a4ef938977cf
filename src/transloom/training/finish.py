"""The end of a run: its best weights are scored on the test split and exported."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedTokenizerFast

from transloom.common.atomic import write_text
from transloom.evaluation.scores import corpus_scores, unseen_scores
from transloom.model import TransloomForConditionalGeneration
from transloom.storage.checkpoints import provenance_of, read_checkpoint, restore_network
from transloom.storage.hub_folder import write_hub_folder
from transloom.storage.run_folder import RunFolder
from transloom.translation.translator import translate_test_set, translator_for

log = logging.getLogger(__name__)

SAMPLES = 50
BASE_TEST = "base_test"  # a fine-tuned run's copy of its base run's test split
Scores = dict[str, dict[str, Any]]  # for each split


class Results(NamedTuple):
    metrics: dict[str, Any]
    samples: list[tuple[str, str, str]]  # some test pairs, with their translations
    model_files: list[Path]


def export_and_score(run: RunFolder, device: torch.device) -> Results:
    checkpoint = read_checkpoint(run.best_checkpoint())
    (network, tokenizer), provenance = restore_network(checkpoint), provenance_of(checkpoint)
    log.info("Translating the test split with the best weights, from step %d.", provenance.steps)
    scores, translations = score_test_splits(run, network.to(device), tokenizer)
    write_text(run.test_translations, "".join(f"{line}\n" for line in translations))
    provenance.scores["test"] = scores["test"]
    files = write_hub_folder(network, tokenizer, provenance, run.model)
    metrics = {**provenance.scores, **scores, "best_step": provenance.steps, "parameters": network.num_parameters()}
    return Results(metrics, list(zip(*run.read_split("test"), translations, strict=True))[:SAMPLES], files)


def score_test_splits(
    run: RunFolder, network: TransloomForConditionalGeneration, tokenizer: PreTrainedTokenizerFast
) -> tuple[Scores, list[str]]:
    """Returns the scores on the run's test split and on its base run's, and the translations of the first."""
    translator, scoring = translator_for(network, tokenizer), (network.config.target_lang, network.config.bleu_tokenize)
    scores: Scores = {}
    translations = {}
    for name in ("test", BASE_TEST) if run.split(BASE_TEST).exists() else ("test",):
        sources, references = run.read_split(name)
        translations[name] = translate_test_set(translator, sources)
        scores[name] = corpus_scores(translations[name], [references], *scoring)
        if (seen := run.was_trained_on(sources, references)).any():
            scores[name]["unseen"] = unseen_scores(translations[name], [references], seen.tolist(), *scoring)
    return scores, translations["test"]
