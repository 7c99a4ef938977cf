"""`Trace`: a sentence's way through a model, as tensors for Python and as one HTML page."""

import base64
import gzip
import html
import json
import os
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any, Literal

import yaml
from torch import Tensor

from transloom.common.errors import InputError
from transloom.data.direction import exact_direction
from transloom.data.vocabulary import Side, Vocabulary, split_language_tag
from transloom.model import TransloomForConditionalGeneration
from transloom.search.beam_search import SearchStep, beam_search
from transloom.search.fast_paths import choose_stepper
from transloom.search.policy import SearchPolicy
from transloom.storage.loading import load_model
from transloom.storage.variant import is_variant
from transloom.translation.limits import SentenceTooLongError, encode_within_limit

from .figures import page_data
from .recording import LayerTensors, record
from .tokens import label_tokens

# A page holds every head's attention, which grows with the square of the length.
MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS = 64, 140
MAX_BEAMS = 8
PAGE_LANGUAGES = ("en", "zh")

_ASSETS = Path(__file__).with_name("assets")
# The page runs these as one script, in this order.
_SCRIPTS = ("draw", "tokens", "embeddings", "positions", "block", "attentions", "generation", "main")


class Trace:
    """The numbers of one real forward pass. Make one with `from_pretrained`. In a notebook it shows as a page.

    Attributes:
        translation: The model's translation of the text.
        source_tokens: The tokens of the text, and the end token.
        target_tokens: The tokens that the decoder is followed through: those of the given target, or else those of the
            model's translation.
        probabilities: The model's distribution over the next token at each step, (target, vocab_size).
        layers: The tensors inside each sublayer, such as `layers["decoder"][0]["cross_attention"]["weights"]`.
            docs/explain.md lists their names and shapes.
    """

    def __init__(
        self, model: TransloomForConditionalGeneration, vocabulary: Vocabulary, text: str, target: str | None, lang: str
    ) -> None:
        if lang not in PAGE_LANGUAGES:
            raise InputError(f"The page comes in {' and '.join(PAGE_LANGUAGES)}, not {lang!r}.")
        source_ids = _encode(vocabulary, text, "source")
        given_ids = None if target is None else _encode(vocabulary, target, "target")

        translation_ids, steps = _search(model, vocabulary, source_ids)
        if given_ids is None:
            target_ids, steps = translation_ids[:MAX_TARGET_TOKENS], steps[:MAX_TARGET_TOKENS]
        else:
            target_ids, steps = given_ids, []  # the search's beams do not lead to a given target
        try:
            recording = record(model, source_ids, target_ids)
        except (AttributeError, KeyError, TypeError) as error:
            if not is_variant(model):
                raise
            raise InputError(
                f"The page shows the standard layers' parts, and the variant {type(model).__name__} lacks one: {error}"
            ) from error

        self.translation: str = vocabulary.decode(translation_ids).strip()
        self.source_tokens: list[str] = label_tokens(vocabulary.tokens_of(source_ids))
        self.target_tokens: list[str] = label_tokens(vocabulary.tokens_of(target_ids, "target"))
        self.probabilities: Tensor = recording.probabilities
        self.layers: dict[str, list[LayerTensors]] = recording.layers
        self._lang = lang
        self._traits = _traits(model, vocabulary)
        self._data = {
            "text": text.strip(),
            "target": target,
            "translation": self.translation,
            "variant": type(model).__name__ if is_variant(model) else None,
            **page_data(model, vocabulary, text.strip(), source_ids, target_ids, recording, steps),
        }

    @classmethod
    def from_pretrained(
        cls,
        model: str | os.PathLike[str],
        text: str,
        *,
        target: str | None = None,
        lang: Literal["en", "zh"] = "en",
        source_lang: str | None = None,
        target_lang: str | None = None,
        trust_remote_code: bool = False,
    ) -> "Trace":
        """Returns the trace of one sentence through the model in a model folder, in a run folder or on the Hub.

        Args:
            target: A translation to follow through the decoder in place of the model's own.
            lang: The language of the page's explanations.
            source_lang, target_lang: The direction, where the model leaves a choice.
            trust_remote_code: Whether a variant of the model may run the code in its folder.
        """
        network, vocabulary = load_model(model, trust_remote_code)
        typed_tag, text = split_language_tag(text, vocabulary)
        network.config, vocabulary = exact_direction(network.config, vocabulary, source_lang, typed_tag or target_lang)
        return cls(network, vocabulary, text, target, lang)

    def html(self) -> str:
        """Returns the page, which holds its own style, script and numbers, and so needs no network."""
        # The user's text travels only inside the packed data, and the script shows it only as text, never as markup.
        words = yaml.safe_load(_read_asset(f"words.{self._lang}.yaml"))
        for_some_models = words.pop("for_some_models")
        for trait in self._traits:
            words |= for_some_models[trait]
        return Template(_read_asset("page.html")).substitute(
            lang=self._lang,
            style=_read_asset("page.css"),
            script="\n".join(_read_asset(f"{name}.js") for name in _SCRIPTS),
            data=_pack({"trace": self._data, "words": words}),
        )

    def _repr_html_(self) -> str:
        """Returns what a notebook shows. A frame keeps the page's style and script apart from the notebook's."""
        style = "width: 100%; height: 80vh; border: 1px solid #ddd"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html())}"></iframe>'


def _encode(vocabulary: Vocabulary, text: str, side: Side) -> list[int]:
    """Returns the ids of a text that is neither empty nor too long for a page."""
    name, limit = ("text", MAX_SOURCE_TOKENS) if side == "source" else ("target", MAX_TARGET_TOKENS)
    too_long = InputError(f"The {name} is longer than the limit of {limit} tokens for a page. Give one sentence.")
    try:
        [ids] = encode_within_limit(vocabulary, [text], side)
    except SentenceTooLongError:
        raise too_long from None
    if len(ids) > limit:
        raise too_long
    if ids == vocabulary.encode([""], side)[0]:
        raise InputError(f"The {name} is empty.")
    return ids


def _traits(model: TransloomForConditionalGeneration, vocabulary: Vocabulary) -> list[str]:
    """Returns the ways in which a published model differs from ours. The page has other words for each."""
    traits = {
        "sentencepiece": vocabulary.is_published,
        "output_bias": model.config.output_bias,
        "two_tables": model.config.source_vocab_size,
    }
    return [trait for trait, applies in traits.items() if applies]


def _search(
    model: TransloomForConditionalGeneration, vocabulary: Vocabulary, source_ids: list[int]
) -> tuple[list[int], list[SearchStep]]:
    """Returns the ids of the model's best translation, and every step of the beam search that found it."""
    policy = SearchPolicy.of_model(model.config, model.generation_config, vocabulary)
    policy = replace(policy, beam_size=min(policy.beam_size, MAX_BEAMS))
    steps: list[SearchStep] = []
    stepper = choose_stepper(model)(policy.beam_size)
    hypotheses = beam_search(stepper, source_ids, policy, watch=steps.append)
    return hypotheses[0].ids, steps


def _pack(data: dict[str, Any]) -> str:
    """Returns data as JSON, gzipped and in base64. It has no time stamp, so the same trace gives the same page."""
    serialized = json.dumps(data, separators=(",", ":")).encode()
    return base64.b64encode(gzip.compress(serialized, compresslevel=6, mtime=0)).decode()


def _read_asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
