"""A sentence's way through a model."""

import html
import os
from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

from transloom.common.errors import InputError
from transloom.data.tokenizer import Vocabulary, load_tokenizer
from transloom.model import TransloomForConditionalGeneration
from transloom.search.beam_search import SearchStep, beam_search
from transloom.search.cached_stepper import CachedStepper
from transloom.search.policy import SearchPolicy
from transloom.storage.loading import load_model
from transloom.translation.limits import SentenceTooLongError, encode_within_limit

from .figures import page_data
from .page import LANGUAGES, render_page
from .recording import record
from .tokens import labels

# A page holds every head's attention, which grows with the square of the length.
MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS = 64, 140
MAX_BEAMS = 8


class Trace:
    """The numbers of one real forward pass. Make one with `from_pretrained`. In a notebook it shows as a page.

    Attributes:
        translation: The model's own.
        source_tokens: The pieces of the text, and the end token.
        target_tokens: Those of the translation that is followed: the given target, or else the model's own.
        probabilities: (target, vocab_size), the model's choice at each step, given the target tokens before it.
        layers: `layers["decoder"][0]["cross_attention"]["weights"]` and so on. docs/explain.md lists the names.
    """

    def __init__(
        self, model: TransloomForConditionalGeneration, vocabulary: Vocabulary, text: str,
        target: str | None, lang: str,
    ) -> None:  # fmt: skip
        if lang not in LANGUAGES:
            raise InputError(f"The page comes in {' and '.join(LANGUAGES)}, not {lang!r}.")
        source_ids = _encode(vocabulary, text, "text", MAX_SOURCE_TOKENS)
        given_ids = None if target is None else _encode(vocabulary, target, "target", MAX_TARGET_TOKENS)
        steps: list[SearchStep] = []
        policy = SearchPolicy.of_model(model.config, model.generation_config, vocabulary)
        policy = replace(policy, beam_size=min(policy.beam_size, MAX_BEAMS))
        own_ids = beam_search(CachedStepper(model, policy.beam_size), source_ids, policy, watch=steps.append)[0].ids
        target_ids = given_ids or own_ids[:MAX_TARGET_TOKENS]
        recording = record(model, source_ids, target_ids)

        tokenizer = load_tokenizer(vocabulary.serialized)
        self.translation: str = vocabulary.decode(own_ids).strip()
        self.source_tokens: list[str] = labels(tokenizer, source_ids)
        self.target_tokens: list[str] = labels(tokenizer, target_ids)
        self.probabilities: Tensor = recording.probabilities
        self.layers: dict[str, list[dict[str, dict[str, Tensor]]]] = recording.layers
        texts = {"text": text.strip(), "target": target, "translation": self.translation}
        with torch.no_grad():
            searched = [] if given_ids else steps[:MAX_TARGET_TOKENS]
            self._data = texts | page_data(model, vocabulary, text.strip(), source_ids, target_ids, recording, searched)
        self._lang = lang

    @classmethod
    def from_pretrained(
        cls, model: str | os.PathLike[str], text: str, *, target: str | None = None, lang: Literal["en", "zh"] = "en"
    ) -> "Trace":
        """`model` is a model folder, a run folder or a Hub id. `lang` is the language of the page."""
        return cls(*load_model(model), text, target, lang)

    def html(self) -> str:
        """One page that needs no network."""
        return render_page(self._data, self._lang)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; border: 1px solid #ddd"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html())}"></iframe>'


def _encode(vocabulary: Vocabulary, text: str, name: str, limit: int) -> list[int]:
    too_long = InputError(f"The {name} is longer than the limit of {limit} tokens for a page. Give one sentence.")
    try:
        [ids] = encode_within_limit(vocabulary, [text])
    except SentenceTooLongError:
        raise too_long from None
    if len(ids) > limit:
        raise too_long
    if len(ids) == 1:
        raise InputError(f"The {name} is empty.")
    return ids
