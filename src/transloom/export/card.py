"""The model card: what a model translates, what it learned from, how well, and how to use it."""

import re
from dataclasses import dataclass, field
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from transloom.model import TransloomForConditionalGeneration
from transloom.text.languages import language_code

from .usage import USAGE


@dataclass
class Provenance:
    corpus: str  # its name, without the folders of the user's machine
    corpus_hash: str
    pairs: dict[str, int]  # for each split
    credit: str = ""
    base_model: str = ""
    steps: int = 0
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # for each split


def model_card(model: TransloomForConditionalGeneration, provenance: Provenance, format_name: str = "hub") -> str:
    config = model.config
    rows = [
        f"| {split} | {metric} | {scores[key]:.2f} | {_code(scores[f'{key}_signature']).replace('|', chr(92) + '|')} |"
        for split, scores in provenance.scores.items()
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

The model translates one sentence at a time, and knows only the kind of text that this corpus holds.

## Scores

{scored if rows else "These weights were not scored."}
"""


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
        for split, scores in provenance.scores.items()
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
