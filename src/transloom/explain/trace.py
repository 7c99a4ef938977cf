"""`Trace`: a sentence's way through a model, as tensors for Python and as one HTML page."""

import html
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
from transloom.storage.loading import LoadedModel
from transloom.storage.networks import load_model
from transloom.storage.variant import is_variant
from transloom.translation.glossary_file import GlossarySource
from transloom.translation.limits import SentenceTooLongError, encode_within_limit
from transloom.translation.pieces import Attempt
from transloom.translation.results import Translation
from transloom.translation.translator import Protect, Translator

from .figures import Search, page_data
from .packing import pack
from .recording import LayerTensors, record
from .tokens import label_tokens

# A page holds every head's attention, which grows with the square of the length.
MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS = 64, 140
MAX_BEAMS = 8
PAGE_LANGUAGES = ("en", "zh")

_ASSETS = Path(__file__).with_name("assets")
# The page runs these as one script, in this order.
_SCRIPTS = (
    "data",
    "draw",
    "arithmetic",
    "tokens",
    "embeddings",
    "positions",
    "block",
    "attentions",
    "generation",
    "main",
)


class Trace:
    """The numbers of one real forward pass. Make one with `from_pretrained`. In a notebook it shows as a page.

    Attributes:
        translation: The translation that `translate` gives.
        source_tokens: The tokens that the model reads, of the text's first sentence, and the end token.
        target_tokens: The tokens that the decoder is followed through: those of the given target, or else those of the
            model's translation.
        probabilities: The model's distribution over the next token at each step, (target, vocab_size).
        layers: The tensors inside each sublayer, such as `layers["decoder"][0]["cross_attention"]["weights"]`.
            docs/explain.md lists their names and shapes.
    """

    def __init__(
        self,
        model: TransloomForConditionalGeneration,
        vocabulary: Vocabulary,
        text: str,
        target: str | None,
        lang: str,
        translator: Translator | None = None,
    ) -> None:
        if lang not in PAGE_LANGUAGES:
            raise InputError(f"The page comes in {' and '.join(PAGE_LANGUAGES)}, not {lang!r}.")
        source_ids = _encode(vocabulary, text, "source")
        given_ids = None if target is None else _encode(vocabulary, target, "target")

        loaded = LoadedModel.from_network(model, vocabulary)
        translation, attempts = (translator or Translator(loaded)).follow(text)
        if given_ids is not None:  # the search's beams do not lead to it, and its links and names are not masked
            search, target_ids = Search(loaded.policy, steps=[]), given_ids
        elif attempts:
            source_ids, target_ids = attempts[0].source_ids, attempts[0].hypothesis.ids[:MAX_TARGET_TOKENS]
            search, _ = _search(loaded, source_ids)
        else:
            search, target_ids = _search(loaded, source_ids)
        try:
            recording = record(model, source_ids, target_ids)
        except (AttributeError, KeyError, TypeError) as error:
            if not is_variant(model):
                raise
            raise InputError(
                f"The page shows the standard layers' parts, and the variant {type(model).__name__} lacks one: {error}"
            ) from error

        self.translation: str = translation.text
        self.source_tokens: list[str] = label_tokens(vocabulary.tokens_of(source_ids))
        self.target_tokens: list[str] = label_tokens(vocabulary.tokens_of(target_ids, "target"))
        self.probabilities: Tensor = recording.probabilities
        self.layers: dict[str, list[LayerTensors]] = recording.layers
        self._lang = lang
        self._traits = _traits(model, vocabulary)
        read_text = vocabulary.decode(source_ids).strip() if attempts and target is None else text.strip()
        self._data = {
            "text": text.strip(),
            "target": target,
            "translation": self.translation,
            "variant": type(model).__name__ if is_variant(model) else None,
            "way_there": _way_there(translation, attempts),
            **page_data(model, vocabulary, read_text, source_ids, target_ids, recording, search),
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
        glossary: GlossarySource | None = None,
        protect: Protect = None,
        trust_remote_code: bool = False,
    ) -> "Trace":
        """Returns the trace of one sentence through the model in a model folder, in a run folder or on the Hub.

        Args:
            target: A translation to follow through the decoder in place of the model's own.
            lang: The language of the page's explanations.
            source_lang, target_lang: The direction, where the model leaves a choice.
            glossary, protect: As for `Translator.from_pretrained`.
            trust_remote_code: Whether a variant of the model may run the code in its folder.
        """
        network, vocabulary = load_model(model, trust_remote_code)
        typed_tag, text = split_language_tag(text, vocabulary)
        network.config, vocabulary = exact_direction(network.config, vocabulary, source_lang, typed_tag or target_lang)
        translator = Translator(LoadedModel.from_network(network, vocabulary), glossary, protect)
        return cls(network, vocabulary, text, target, lang, translator)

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
            data=pack({"trace": self._data, "words": words}),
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


def _search(model: LoadedModel, source_ids: list[int]) -> tuple[Search, list[int]]:
    """Returns every step of a beam search, and the ids of its best translation."""
    assert model.network
    policy = replace(model.policy, beam_size=min(model.policy.beam_size, MAX_BEAMS))
    steps: list[SearchStep] = []
    hypotheses = beam_search(choose_stepper(model.network)(policy.beam_size), source_ids, policy, watch=steps.append)
    return Search(policy, steps), hypotheses[0].ids


def _way_there(translation: Translation, attempts: list[Attempt]) -> dict[str, Any]:
    """Returns what the translator did around the model, for the first of the sentences."""
    masked = [[span.text, span.target_text] for span in attempts[0].masked] if attempts else []
    return {"sentences": len(attempts), "masked": masked, "warnings": translation.warnings}


def _read_asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
