"""`pipeline("translation")`, which transformers 5 no longer has. It splits and protects text as `Translator` does."""

from functools import cached_property
from typing import Any

from transformers import Pipeline

from transloom.data.tokenizer import Vocabulary
from transloom.search.policy import Hypothesis, SearchPolicy
from transloom.text.languages import are_two_languages
from transloom.text.spans import SpanFinder

from .assembly import join_pieces, translate_pieces
from .glossary import Glossary
from .limits import checked_texts
from .pieces import Cutter, Piece

BATCH_SENTENCES = 32


class TranslationPipeline(Pipeline):
    """Gives `[{"translation_text": ...}]` for a text or a list of texts. Other arguments go to `generate()`."""

    _load_tokenizer: Any = True
    _load_processor = _load_image_processor = _load_feature_extractor = False  # type: ignore[assignment]
    model: Any
    tokenizer: Any

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokenizer.backend_tokenizer.to_str(), self.model.config.carries_placeholders)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        results = super().__call__(inputs, *args, **kwargs)
        return [results] if isinstance(inputs, str) else results

    def _sanitize_parameters(self, **generate_kwargs: Any) -> tuple[dict[str, Any], ...]:
        return {}, generate_kwargs, {}

    def preprocess(self, input_: Any, **_: Any) -> Any:
        """A sentence may go through the model more than once, so `_forward` does the tokenizing."""
        return {"text": input_}

    def _forward(self, input_tensors: Any, **generate_kwargs: Any) -> Any:
        num_return_sequences = generate_kwargs.pop("num_return_sequences", 1)
        given, config = input_tensors["text"], self.model.config
        is_batch = isinstance(given, list)
        lines = checked_texts(given if is_batch else [given])
        between_languages = are_two_languages(config.source_lang, config.target_lang)
        cutter = Cutter(
            self._vocabulary,
            config.source_lang,
            config.usual_source_tokens,
            SpanFinder(standard=between_languages),
            Glossary(),
        )

        def decode(pieces: list[Piece]) -> list[list[Hypothesis]]:
            found = []
            for start in range(0, len(pieces), BATCH_SENTENCES):
                sources = [piece.ids for piece in pieces[start : start + BATCH_SENTENCES]]
                found += self._generate(sources, num_return_sequences, generate_kwargs)
            return found

        pieces = cutter.cut(lines, split=between_languages)
        translate_pieces(cutter, pieces, decode, num_return_sequences)
        translations = join_pieces(lines, pieces, num_return_sequences, config.target_lang)
        return {"translation": translations if is_batch else translations[0]}

    def _generate(self, sources: list[list[int]], n_best: int, options: dict[str, Any]) -> list[list[Hypothesis]]:
        """Returns every beam of each source, so that one that keeps the protected spans can be chosen."""
        policy = SearchPolicy.of_model(self.model.config, self.model.generation_config, self._vocabulary)
        count = max(n_best, options.get("num_beams") or self.model.generation_config.num_beams or 1)
        defaults = {"num_return_sequences": count, "suppress_tokens": policy.banned_for(sources)}
        if "max_new_tokens" not in options:
            defaults["max_length"] = 1 + max(map(policy.length_limit, sources))
        inputs = self.tokenizer.pad({"input_ids": sources}, return_tensors="pt").to(self.device)
        generated = self.model.generate(**inputs, **defaults | options)
        found = []
        for beams in generated[:, 1:].unflatten(0, (len(sources), count)).tolist():
            # The beams come best first, so their rank can stand for their score.
            found.append([Hypothesis(_without_padding(ids, policy.end_id), -rank) for rank, ids in enumerate(beams)])
        return found

    def postprocess(self, model_outputs: Any, **_: Any) -> Any:
        results = [{"translation_text": candidate.text} for candidate in model_outputs["translation"].candidates]
        return results[0] if len(results) == 1 else results


def _without_padding(ids: list[int], end_id: int) -> list[int]:
    return ids[: ids.index(end_id) + 1] if end_id in ids else ids
