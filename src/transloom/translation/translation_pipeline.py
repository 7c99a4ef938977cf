"""`pipeline("translation")`, which transformers 5 no longer has. It splits and protects text as `Translator` does.

`storage/hub_folder.py` copies this file and all that it imports into one flat folder with each exported model, so those
files must have distinct names, import our code only at the top and only as `from .module import name` or
`from transloom.package.module import name`, and need no library but transformers, tokenizers, regex, sentencex and
Babel (so neither torch nor `datasets`).
"""

from functools import cached_property
from typing import Any

from transformers import Pipeline

from transloom.data.direction import exact_direction
from transloom.data.marian_vocabulary import MarianVocabulary
from transloom.data.tokenizer import BpeVocabulary
from transloom.data.vocabulary import Vocabulary
from transloom.search.policy import Hypothesis, SearchPolicy
from transloom.text.spans import SpanFinder

from .assembly import by_language_tag, join_pieces, translate_pieces
from .glossary import Glossary
from .limits import checked_texts
from .pieces import Piece, Preprocessor
from .results import Translation
from .text_layer import TextLayer, is_between_languages

BATCH_SIZE = 32  # the most pieces in one call of `generate()`
Languages = tuple[str | None, str | None]


class TranslationPipeline(Pipeline):
    """Gives `[{"translation_text": ...}]` for a text or a list of texts.

    `src_lang` and `tgt_lang` choose a direction, where the model leaves a choice. Other arguments go to `generate()`.

    transformers calls `preprocess`, `_forward` and `postprocess` in turn. A sentence may go through the model more than
    once, so all the work, even tokenizing, is done in `_forward`.
    """

    # These tell `pipeline()` what to load beside the model.
    _load_tokenizer: Any = True
    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_feature_extractor: Any = False

    model: Any
    tokenizer: Any

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        if hasattr(self.tokenizer, "spm_source"):
            return MarianVocabulary.from_tokenizer(self.tokenizer)
        return BpeVocabulary(self.tokenizer.backend_tokenizer.to_str(), self.model.config.carries_placeholders)

    @cached_property
    def _preprocessors(self) -> dict[Languages, Preprocessor]:
        return {}

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Returns a list even for a single text, as the translation pipeline of transformers 4 did."""
        results = super().__call__(inputs, *args, **kwargs)
        return [results] if isinstance(inputs, str) else results

    def _sanitize_parameters(self, **generate_kwargs: Any) -> tuple[dict[str, Any], ...]:
        """Returns the arguments for `preprocess`, for `_forward` and for `postprocess`."""
        return {}, generate_kwargs, {}

    def preprocess(self, input_: Any, **_: Any) -> Any:
        return {"text": input_}

    def _forward(self, input_tensors: Any, **generate_kwargs: Any) -> Any:
        n_best = generate_kwargs.pop("num_return_sequences", 1)
        source_lang, target_lang = generate_kwargs.pop("src_lang", None), generate_kwargs.pop("tgt_lang", None)

        def translate(tag: str | None, lines: list[str]) -> list[Translation]:
            return self._translate(lines, (source_lang, tag or target_lang), n_best, generate_kwargs)

        text = input_tensors["text"]
        is_batch = isinstance(text, list)  # the pipeline was given a `batch_size`
        translations = by_language_tag(checked_texts(text if is_batch else [text]), self._vocabulary, translate)
        return {"translation": translations if is_batch else translations[0]}

    def postprocess(self, model_outputs: Any, **_: Any) -> Any:
        results = [{"translation_text": candidate.text} for candidate in model_outputs["translation"].candidates]
        return results[0] if len(results) == 1 else results

    def _translate(
        self, lines: list[str], languages: Languages, n_best: int, generate_kwargs: dict[str, Any]
    ) -> list[Translation]:
        """Takes the same steps as `Translator.search`, with `generate()` as the search."""
        config, vocabulary = exact_direction(self.model.config, self._vocabulary, *languages)
        if languages not in self._preprocessors:
            self._preprocessors[languages] = _preprocessor(config, vocabulary)
        preprocessor = self._preprocessors[languages]

        def search(pieces: list[Piece]) -> list[list[Hypothesis]]:
            hypotheses = []
            for start in range(0, len(pieces), BATCH_SIZE):
                sources = [piece.ids for piece in pieces[start : start + BATCH_SIZE]]
                hypotheses += self._generate(sources, n_best, generate_kwargs)
            return hypotheses

        pieces = preprocessor.cut(lines)
        translate_pieces(preprocessor, pieces, search, n_best)
        return join_pieces(lines, pieces, n_best, config.target_lang)

    def _generate(
        self, sources: list[list[int]], n_best: int, generate_kwargs: dict[str, Any]
    ) -> list[list[Hypothesis]]:
        """Returns every beam of each source, so that one that keeps the protected spans can be chosen."""
        policy = SearchPolicy.of_model(self.model.config, self.model.generation_config, self._vocabulary)
        beam_size = generate_kwargs.get("num_beams") or self.model.generation_config.num_beams or 1
        rows_per_source = max(n_best, beam_size)
        defaults = {"num_return_sequences": rows_per_source, "suppress_tokens": policy.banned_for(sources)}
        if "max_new_tokens" not in generate_kwargs:
            # `generate()` counts the start token too.
            defaults["max_length"] = 1 + max(policy.length_limit(source) for source in sources)

        inputs = self.tokenizer.pad({"input_ids": sources}, return_tensors="pt").to(self.device)
        generated = self.model.generate(**inputs, **(defaults | generate_kwargs))
        # Without the start token, this is (sources, rows_per_source, length).
        generated = generated[:, 1:].unflatten(0, (len(sources), rows_per_source))

        hypotheses = []
        for beams in generated.tolist():
            # The beams come best first, so their rank can stand for their score.
            ranked = [Hypothesis(_without_padding(ids, policy.end_id), score=-rank) for rank, ids in enumerate(beams)]
            hypotheses.append(ranked)
        return hypotheses


def _preprocessor(config: Any, vocabulary: Vocabulary) -> Preprocessor:
    layer = TextLayer(vocabulary, config) if is_between_languages(config, vocabulary) else None
    patterns = config.protected_patterns or []
    finder = SpanFinder(patterns, standard=bool(layer or patterns))
    return Preprocessor(
        vocabulary, config.source_lang, config.usual_source_tokens, finder, Glossary(), layer, bool(layer)
    )


def _without_padding(ids: list[int], end_id: int) -> list[int]:
    if end_id in ids:
        return ids[: ids.index(end_id) + 1]
    return ids
