"""The end of a run: its best weights are scored on the test split and exported."""

import logging
from typing import Any

import torch

from transloom.data.atomic import write_text
from transloom.decoding.translator import translate_test_set, translator_for
from transloom.evaluation.scores import corpus_scores
from transloom.export.hub import write_hub_folder

from .checkpoint_file import provenance_of, read_checkpoint, restore_network
from .run_folder import RunFolder

log = logging.getLogger(__name__)

SAMPLES = 50


def export_and_score(run: RunFolder, device: torch.device) -> tuple[dict[str, Any], list[tuple[str, str, str]]]:
    """Returns the metrics, and some test pairs with their translations."""
    checkpoint = read_checkpoint(run.best_checkpoint())
    (network, tokenizer), provenance = restore_network(checkpoint), provenance_of(checkpoint)
    sources, references = run.read_split("test")
    log.info("Translating the test split with the best weights, from step %d.", provenance.steps)
    translations = translate_test_set(translator_for(network.to(device), tokenizer), sources)
    write_text(run.test_translations, "".join(f"{line}\n" for line in translations))
    config = network.config
    provenance.scores["test"] = dict(
        corpus_scores(translations, [references], config.target_lang, config.bleu_tokenize)
    )
    write_hub_folder(network, tokenizer, provenance, run.model)
    metrics = {**provenance.scores, "best_step": provenance.steps, "parameters": network.num_parameters()}
    return metrics, list(zip(sources, references, translations, strict=True))[:SAMPLES]
