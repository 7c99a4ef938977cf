"""The model card: what a model translates, what it learned from, how well, and how to use it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from transloom.common.files import looks_like_hub_id
from transloom.data.direction import directions_of, tagged_for
from transloom.data.vocabulary import Vocabulary
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.model.config import MIN_TRANSFORMERS
from transloom.text.languages import language_code

from .variant import is_variant
from .vocabularies import find_file, has_marian_vocabulary

MIN_SCORED_SENTENCES = 50  # a card shows no score that comes from fewer
_METRIC_NAMES = {"bleu": "BLEU", "chrf": "chrF", "chrf++": "chrF++"}
_HUB_METRIC_TYPES = {"bleu": "sacrebleu", "chrf": "chrf", "chrf++": "chrf"}

_WITH_TRANSLOOM = """Transloom splits a text into sentences, and keeps its links, fields and tags:

```python
from transloom import Translator

print(Translator.from_pretrained("MODEL").translate(["Your text."])[0])
```
"""

_BARE_MODEL = "This is the bare model. It takes a list of single sentences, and keeps no links, fields or tags"

_HUB_USAGE = f"""{_WITH_TRANSLOOM}
Without Transloom, the pipeline does the same. It runs the code in this folder, and needs
`pip install "transformers>={MIN_TRANSFORMERS}" torch regex sentencex babel`:

```python
from transformers import pipeline

translate = pipeline("translation", model="MODEL", trust_remote_code=True)
print(translate("Your text.")[0]["translation_text"])
```
"""

_STOCK_USAGE = f"""{_WITH_TRANSLOOM}
Without Transloom, it needs only transformers 4.57 or later, and runs no code from this folder.
{_BARE_MODEL}:

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

sentences = ["Your first sentence.", "Your second sentence."]
model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained("MODEL"), AutoTokenizer.from_pretrained("MODEL")
ids = model.generate(**tokenizer(sentences, padding=True, return_tensors="pt"))
for translation in tokenizer.batch_decode(ids, skip_special_tokens=True):
    print(translation)
```
"""

_CTRANSLATE2_USAGE = f"""With ctranslate2 installed, {_WITH_TRANSLOOM}
Without Transloom, a local folder needs only ctranslate2 and tokenizers. {_BARE_MODEL}:

```python
from ctranslate2 import Translator
from tokenizers import Tokenizer

sentences = ["Your first sentence.", "Your second sentence."]
translator, tokenizer = Translator("MODEL"), Tokenizer.from_file("MODEL/tokenizer.json")
tokenizer.encode_special_tokens = True  # a literal </s> in a sentence is text
sources = [[tokenizer.id_to_token(token_id) for token_id in tokenizer.encode(text).ids] for text in sentences]
for result in translator.translate_batch(sources, beam_size=4):
    print(tokenizer.decode([tokenizer.token_to_id(token) for token in result.hypotheses[0]]))
```
"""

_MARIAN_CTRANSLATE2_USAGE = f"""With ctranslate2 installed, {_WITH_TRANSLOOM}
Without Transloom, a local folder needs ctranslate2 and transformers' tokenizer. {_BARE_MODEL}:

```python
from ctranslate2 import Translator
from transformers import MarianTokenizer

sentences = ["Your first sentence.", "Your second sentence."]
translator, tokenizer = Translator("MODEL"), MarianTokenizer.from_pretrained("MODEL")
sources = [[*tokenizer.tokenize(text), "</s>"] for text in sentences]
for result in translator.translate_batch(sources, beam_size=4, suppress_sequences=[["<pad>"]]):
    print(tokenizer.convert_tokens_to_string(result.hypotheses[0]))
```
"""

_ONNX_USAGE = f"""This folder is also a web site: put it on any static host, and its `index.html` translates in the \
visitor's browser. To try it, run `python -m http.server --bind 127.0.0.1` in it.

transformers.js loads it too. {_BARE_MODEL}:

```js
import {{ AutoModelForSeq2SeqLM, AutoTokenizer }} from "@huggingface/transformers";

const sentences = ["Your first sentence.", "Your second sentence."];
const model = await AutoModelForSeq2SeqLM.from_pretrained("MODEL");
const tokenizer = await AutoTokenizer.from_pretrained("MODEL");
const ids = await model.generate({{ ...tokenizer(sentences, {{ padding: true }}), num_beams: 1 }});
console.log(tokenizer.batch_decode(ids, {{ skip_special_tokens: true }}));
```
"""

_MARIAN_NOTE = """The tokenizer is Marian's, and needs `pip install sentencepiece`. If `vocab.json` has language tags, \
such as `>>deu<<`, a bare model needs the target language's tag before each sentence. Transloom takes `target_lang` \
for that, and the pipeline `tgt_lang`.
"""

_VARIANT_NOTE = "This model is a variant, which runs the code in this folder. Read that first.\n\n"

_CONVERSION_NOTE = "This folder was converted from another, on which any scores here were measured."
_USE_SECTION = re.compile(r"^## Use\r?\n.*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)

_USAGE_BY_FORMAT = {"hub": _HUB_USAGE, "stock": _STOCK_USAGE, "ctranslate2": _CTRANSLATE2_USAGE, "onnx": _ONNX_USAGE}


@dataclass
class Provenance:
    """Where a model's weights came from, and how they scored. A checkpoint stores it for the cards of its exports."""

    corpus: str  # its name, without the folders of the user's machine
    corpus_hash: str
    pairs: dict[str, int]  # the size of each split
    credit: str = ""  # a sentence that says who made the corpus
    base_model: str = ""  # the model that was fine-tuned, if any
    base_license: dict[str, str] = field(default_factory=dict)  # the fields of its card's header that name its licence
    # For each held-out split, the training pairs that repeat one of its sentences. None if they were not counted.
    overlap: dict[str, int] | None = None
    base_overlap_unknown: bool = False  # whether a base model was trained on sentences that this run knows nothing of
    directions: dict[str, dict[str, float]] = field(default_factory=dict)  # of several: each one's splits and share
    synthetic_pairs: int = 0  # made by back-translation
    steps: int = 0
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # for each split


# What is known of a model's past: its provenance or, if it comes from a model folder, the text of that folder's card.
History = Provenance | str


def public_name(name: str) -> str:
    """Returns the name of a corpus or a model without the user's folders, because a card may be published."""
    if name.startswith("builtin:") or looks_like_hub_id(name):
        return name
    return Path(name).expanduser().resolve().name


def read_card(location: str) -> str:
    """Returns the README.md of a model folder or of a Hub repository. Without one, it is empty."""
    path = find_file(location, "README.md")
    return path.read_text("utf-8-sig", errors="replace") if path else ""


def license_of(card: str) -> dict[str, str]:
    """Returns the fields of a card's header that name its model's licence."""
    header = _parsed(card).data
    fields = {}
    for name in ("license", "license_name", "license_link"):
        if value := header.get(name):
            fields[name] = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return fields


def _parsed(card: str) -> ModelCard:
    """Returns a card with its header. One that cannot be read is kept as text, under an empty header."""
    if card.lstrip().startswith("---"):
        with suppress(yaml.YAMLError, ValueError):
            return ModelCard(card, ignore_metadata_errors=True)
    return ModelCard(f"---\n{{}}\n---\n{card}")


def model_card(
    model: TransloomForConditionalGeneration, vocabulary: Vocabulary, history: History, format_name: str = "hub"
) -> str:
    """Returns the README.md of a model folder in the given export format."""
    if isinstance(history, Provenance):
        return _new_card(model, vocabulary, history, format_name)
    return _converted_card(model, vocabulary, history, format_name)


def _use_section(model: TransloomForConditionalGeneration, vocabulary: Vocabulary, format_name: str) -> str:
    usage = _USAGE_BY_FORMAT[format_name]
    if has_marian_vocabulary(model.config) and format_name != "onnx":
        usage = f"{_MARIAN_CTRANSLATE2_USAGE if format_name == 'ctranslate2' else usage}\n{_MARIAN_NOTE}"
    usage = _with_direction(usage, model.config, vocabulary)
    if is_variant(model):
        usage = _VARIANT_NOTE + usage.replace(
            'from_pretrained("MODEL")', 'from_pretrained("MODEL", trust_remote_code=True)'
        )
    return f"## Use\n\nReplace `MODEL` with this folder's path or Hub id. {usage}"


def _with_direction(usage: str, config: TransloomConfig, vocabulary: Vocabulary) -> str:
    """Returns the examples with the arguments and the tag that choose the model's first direction, if any."""
    source, target = directions_of(config)[0]
    if config.directions:
        usage = usage.replace('["Your text."])', f'["Your text."], source_lang={source!r}, target_lang={target!r})')
        usage = usage.replace('("Your text.")', f'("Your text.", src_lang={source!r}, tgt_lang={target!r})')
        usage += f"\nIts directions are {', '.join(_code(str(direction)) for direction in directions_of(config))}.\n"
    if not vocabulary.is_published and (tag := tagged_for(target, vocabulary).language_tag):
        for sentence in ("Your first sentence.", "Your second sentence."):
            usage = usage.replace(f'"{sentence}"', json.dumps(f"{tag} {sentence}", ensure_ascii=False))
        usage += f"\nThe bare model needs its target language's tag before each sentence, such as {_code(tag)}.\n"
    return usage


def _converted_card(
    model: TransloomForConditionalGeneration, vocabulary: Vocabulary, earlier: str, format_name: str
) -> str:
    """Returns an earlier card with today's section on use. All else stays, such as its author's licence and credits."""
    card = _parsed(earlier)
    card.data["library_name"] = _library_name(format_name)
    text = card.text if card.text.strip() else f"{_title(model.config)}\n\n"
    use = f"{_use_section(model, vocabulary, format_name)}\n{_CONVERSION_NOTE}\n\n"
    text, replaced = _USE_SECTION.subn(lambda _: use, text, count=1)
    card.text = text if replaced else f"{text.rstrip()}\n\n{use}"
    return card.content


def _title(config: TransloomConfig) -> str:
    sides = [dict.fromkeys(filter(None, languages)) for languages in zip(*directions_of(config), strict=True)]
    source, target = (", ".join(map(_code, languages)) or "several languages" for languages in sides)
    return f"# Translator from {source} to {target}"


def _library_name(format_name: str) -> str:
    return {"ctranslate2": "ctranslate2", "onnx": "transformers.js"}.get(format_name, "transformers")


def _new_card(
    model: TransloomForConditionalGeneration, vocabulary: Vocabulary, provenance: Provenance, format_name: str
) -> str:
    config = model.config
    split_sizes = ", ".join(f"{count:,} {split}" for split, count in provenance.pairs.items())
    origin = f"fine-tuned from {_code(provenance.base_model)}" if provenance.base_model else "trained from scratch"
    score_table = _score_table(provenance, model.generation_config.num_beams, format_name)
    scores_and_notes = "\n\n".join([score_table, *_score_notes(provenance)])
    return f"""---
{_metadata(model, provenance, format_name).to_yaml()}
---

{_title(config)}

An encoder-decoder Transformer with {model.num_parameters():,} parameters, {origin} with Transloom in \
{provenance.steps:,} steps. It has {config.encoder_layers} encoder and {config.decoder_layers} decoder layers of \
width {config.d_model}, and a vocabulary of {config.vocab_size:,} tokens.{_license_note(provenance)}

{_use_section(model, vocabulary, format_name)}
## Data

{_code(provenance.corpus)}, with {split_sizes} pairs (hash `{provenance.corpus_hash}`). {provenance.credit}
{_direction_table(provenance)}{_synthetic_note(provenance)}
The model sees one sentence at a time, without its context, and knows only the kind of text that this corpus holds.

## Scores

{scores_and_notes}
"""


def _direction_table(provenance: Provenance) -> str:
    if not provenance.directions:
        return ""
    lines = ["", "| Direction | Training pairs | Share of an epoch |", "|---|---|---|"]
    for name, sizes in provenance.directions.items():
        lines.append(f"| {_cell(name)} | {sizes['train']:,} | {sizes['share']:.1%} |")
    return "\n".join([*lines, ""])


def _synthetic_note(provenance: Provenance) -> str:
    if not provenance.synthetic_pairs:
        return ""
    return f"\nIt also learned from {provenance.synthetic_pairs:,} pairs whose sources it had back-translated itself.\n"


def _license_note(provenance: Provenance) -> str:
    """Returns a paragraph on the base model's licence, if there is a base model."""
    if not provenance.base_model:
        return ""
    if not provenance.base_license:
        return "\n\nThe base model's card names no licence."
    names = ", ".join(map(_code, provenance.base_license.values()))
    return f"\n\nThese weights derive from the base model's, whose licence is {names}."


def _scores_to_show(provenance: Provenance) -> dict[str, dict[str, Any]]:
    """Returns the scores of those splits that are large enough for a score to mean something."""
    return {
        split: scores
        for split, (scores, size) in _scored_splits(provenance).items()
        if size - scores.get("blank_references", 0) >= MIN_SCORED_SENTENCES
    }


def _scored_splits(provenance: Provenance) -> dict[str, tuple[dict[str, Any], float]]:
    """Returns the scores and the size of each split. With several directions, each has its own, as "de-hsb test"."""
    scored: dict[str, tuple[dict[str, Any], float]] = {}
    for split, scores in provenance.scores.items():
        if "directions" not in scores:
            scored[split] = scores, provenance.pairs[split]
        for name, direction_scores in scores.get("directions", {}).items():
            scored[f"{name} {split}"] = direction_scores, provenance.directions.get(name, {}).get(split, 0)
    return scored


def _metrics_in(scores: dict[str, Any]) -> dict[str, str]:
    """Returns the key and the name of each metric that the scores have. A checkpoint may be older than a metric."""
    return {key: name for key, name in _METRIC_NAMES.items() if key in scores}


def _score_table(provenance: Provenance, beam_size: int | None, format_name: str) -> str:
    """Returns the scores as a Markdown table, under a line that says how they were measured."""
    rows = []
    for split, scores in _scores_to_show(provenance).items():
        for key, name in _metrics_in(scores).items():
            label = split if split in provenance.scores else _cell(split)  # a direction's labels are the user's
            rows.append(f"| {label} | {name} | {scores[key]:.2f} | {_cell(scores[f'{key}_signature'])} |")
    if not rows:
        return "These weights have no score."
    conditions = f"With a beam of {beam_size}"
    if format_name != "hub":
        conditions += f", before the conversion to the {format_name} format"
    header = ["| Split | Metric | Score | sacreBLEU signature |", "|---|---|---|---|"]
    return "\n".join([f"{conditions}:", "", *header, *rows])


def _score_notes(provenance: Provenance) -> Iterator[str]:
    """Yields what a reader must know to trust the scores."""
    shown_scores = _scores_to_show(provenance)
    for split in _scored_splits(provenance):
        if split not in shown_scores:
            yield f"The {split} split has under {MIN_SCORED_SENTENCES} sentences, too few for a score to mean much."
    overlap = provenance.overlap or {}
    for split, repeats in overlap.items():
        if repeats and any(name.endswith(split) for name in shown_scores):
            yield f"{repeats:,} training pairs repeat a {split} sentence, or nearly, which can raise its score."
    for split, scores in shown_scores.items():
        if unseen := scores.get("unseen"):
            note = f"{unseen['seen']:,} {split} pairs have a sentence that the model was trained on."
            if unseen["sentences"] >= MIN_SCORED_SENTENCES:
                listed = ", ".join(f"{name} {unseen[key]:.2f}" for key, name in _metrics_in(unseen).items())
                note += f" The other {unseen['sentences']:,} have {listed}."
            yield note
    if provenance.overlap is None:
        yield "The number of training pairs that repeat a scored sentence is unknown."
    elif provenance.base_overlap_unknown:
        yield "The overlap between the base model's training pairs and the scored pairs is unknown."


def _metadata(model: TransloomForConditionalGeneration, provenance: Provenance, format_name: str) -> ModelCardData:
    """Returns the card's YAML header, by which the Hub lists a model under its task, its languages and its scores."""
    labels = list(dict.fromkeys(label for direction in directions_of(model.config) for label in direction))
    languages = []
    for code in map(language_code, labels):
        if code and code not in languages:
            languages.append(code)
    results = []
    for split, scores in _scores_to_show(provenance).items():
        for key, name in _metrics_in(scores).items():
            direction, _, split_name = split.rpartition(" ")
            result = EvalResult(
                task_type="translation",
                dataset_type=provenance.corpus,
                dataset_name=provenance.corpus,
                dataset_config=direction or None,
                dataset_split=split_name,
                metric_type=_HUB_METRIC_TYPES[key],
                metric_name=name,
                metric_value=round(scores[key], 2),
                metric_args={"signature": scores[f"{key}_signature"]},
            )
            results.append(result)
    return ModelCardData(
        language=languages or None,
        library_name=_library_name(format_name),
        pipeline_tag="translation",
        tags=["transloom"],
        model_name="-".join(["transloom", *labels]),
        eval_results=results or None,
        base_model=provenance.base_model if looks_like_hub_id(provenance.base_model) else None,
        **provenance.base_license,  # type: ignore[arg-type]
    )


def _cell(text: str) -> str:
    """Returns text as code in a table, where a bare bar would end the cell."""
    return _code(text).replace("|", r"\|")


def _code(text: str | None) -> str:
    """Returns text as a Markdown code span, so that nothing in a name that the user chose is taken for markup."""
    text = " ".join(str(text).split())
    if "`" not in text:
        return f"`{text}`"
    longest_run = max(len(backticks) for backticks in re.findall("`+", text))
    fence = "`" * (longest_run + 1)
    return f"{fence} {text} {fence}"
