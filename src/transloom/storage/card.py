"""The model card: what a model translates, what it learned from, how well, and how to use it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from transloom.common.files import looks_like_hub_id
from transloom.model import TransloomForConditionalGeneration
from transloom.text.languages import language_code

from .usage import USAGE

MIN_SCORED_SENTENCES = 50


@dataclass
class Provenance:
    corpus: str  # its name, without the folders of the user's machine
    corpus_hash: str
    pairs: dict[str, int]  # for each split
    credit: str = ""
    base_model: str = ""
    # For each held-out split, the training pairs that repeat one of its sentences. None if they were not counted.
    overlap: dict[str, int] | None = None
    base_overlap_unknown: bool = False  # whether a base model was trained on sentences that this run knows nothing of
    steps: int = 0
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # for each split


def model_card(model: TransloomForConditionalGeneration, provenance: Provenance, format_name: str = "hub") -> str:
    config = model.config
    rows = [
        f"| {split} | {metric} | {scores[key]:.2f} | {_code(scores[f'{key}_signature']).replace('|', chr(92) + '|')} |"
        for split, scores in _telling_scores(provenance).items()
        for key, metric in [("bleu", "BLEU"), ("chrf", "chrF")]
    ]
    table = "\n".join(["| Split | Metric | Score | sacreBLEU signature |", "|---|---|---|---|", *rows])
    converted = "" if format_name == "hub" else f", before the conversion to the {format_name} format"
    scored = f"With a beam of {model.generation_config.num_beams}{converted}:\n\n{table}"
    sizes = ", ".join(f"{count:,} {split}" for split, count in provenance.pairs.items())
    origin = f"fine-tuned from {_code(provenance.base_model)}" if provenance.base_model else "trained from scratch"
    return f"""---
{_metadata(model, provenance, format_name).to_yaml()}
---

# Translator from {_code(config.source_lang)} to {_code(config.target_lang)}

An encoder-decoder Transformer with {model.num_parameters():,} parameters, {origin} with Transloom in \
{provenance.steps:,} steps. It has {config.encoder_layers} encoder and {config.decoder_layers} decoder layers of \
width {config.d_model}, and a vocabulary of {config.vocab_size:,} tokens.

## Use

Replace `MODEL` with this folder's path or Hub id. {USAGE[format_name]}
## Data

{_code(provenance.corpus)}, with {sizes} pairs (hash `{provenance.corpus_hash}`). {provenance.credit}

The model sees one sentence at a time, without its context, and knows only the kind of text that this corpus holds.

## Scores

{scored if rows else "These weights have no score."}
{"".join(f"{chr(10)}{note}{chr(10)}" for note in _score_notes(provenance))}"""


def _telling_scores(provenance: Provenance) -> dict[str, dict[str, Any]]:
    return {
        split: scores
        for split, scores in provenance.scores.items()
        if provenance.pairs[split] - scores.get("blank_references", 0) >= MIN_SCORED_SENTENCES
    }


def _score_notes(provenance: Provenance) -> Iterator[str]:
    """Yields what a reader must know to trust the scores."""
    shown = _telling_scores(provenance)
    for split in provenance.scores:
        if split not in shown:
            yield f"The {split} split has under {MIN_SCORED_SENTENCES} sentences, too few for a score to mean much."
    for split, scores in shown.items():
        if repeats := (provenance.overlap or {}).get(split):
            yield f"{repeats:,} training pairs repeat a {split} sentence, or nearly, which can raise its score."
        if unseen := scores.get("unseen"):
            note = f"{unseen['seen']:,} {split} pairs have a sentence that the model was trained on."
            if unseen["sentences"] >= MIN_SCORED_SENTENCES:
                note += " The other {sentences:,} have BLEU {bleu:.2f} and chrF {chrf:.2f}.".format(**unseen)
            yield note
    if provenance.overlap is None:
        yield "The number of training pairs that repeat a scored sentence is unknown."
    elif provenance.base_overlap_unknown:
        yield "The overlap between the base model's training pairs and the scored pairs is unknown."


def _metadata(model: TransloomForConditionalGeneration, provenance: Provenance, format_name: str) -> ModelCardData:
    codes = [language_code(model.config.source_lang), language_code(model.config.target_lang)]
    results = [
        EvalResult(
            task_type="translation",
            dataset_type=provenance.corpus,
            dataset_name=provenance.corpus,
            dataset_split=split,
            metric_type=kind,
            metric_name=name,
            metric_value=round(scores[key], 2),
            metric_args={"signature": scores[f"{key}_signature"]},
        )
        for split, scores in _telling_scores(provenance).items()
        for key, kind, name in [("bleu", "sacrebleu", "BLEU"), ("chrf", "chrf", "chrF")]
    ]
    return ModelCardData(
        language=list(dict.fromkeys(code for code in codes if code)) or None,
        library_name="ctranslate2" if format_name == "ctranslate2" else "transformers",
        pipeline_tag="translation",
        tags=["transloom"],
        model_name=f"transloom-{model.config.source_lang}-{model.config.target_lang}",
        eval_results=results or None,
    )


def _code(text: str | None) -> str:
    """A Markdown code span, so that a user's names stay text."""
    text = " ".join(str(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def public_name(name: str) -> str:
    """Returns the name of a corpus or a model without the user's folders, because a card may be published."""
    if name.startswith("builtin:") or looks_like_hub_id(name):
        return name
    return Path(name).expanduser().resolve().name
