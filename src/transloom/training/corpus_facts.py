"""The facts about its training pairs that a network stores in its config. `TransloomConfig` says what each is for."""

from collections import defaultdict

import numpy as np

from transloom.data.pairs import TokenizedPairs
from transloom.data.token_frequencies import frequencies_of, merged, side_letter, token_sides
from transloom.data.tokenizer import BpeVocabulary
from transloom.model import TransloomConfig
from transloom.search.policy import LENGTH_SLACK
from transloom.text.languages import best_matches

# The length statistics cover this share of the training pairs, and never fall below these values.
COVERED_SHARE, MIN_LENGTH_RATIO, MIN_USUAL_TOKENS = 0.999, 2.0, 20
# A token counts as a side's own unless the other side uses it nine times as often. A stray use, as in a name, does not.
MAX_SIDE_ODDS = 9


def add_languages(config: TransloomConfig, pairs: TokenizedPairs) -> None:
    sources, targets = (set(languages) for languages in zip(*pairs.directions, strict=True))
    config.source_lang = sources.pop() if len(sources) == 1 else None
    config.target_lang = targets.pop() if len(targets) == 1 else None
    config.directions = [list(direction) for direction in pairs.directions] if len(pairs.directions) > 1 else None


def add_statistics(config: TransloomConfig, pairs: TokenizedPairs) -> None:
    """Fills in how long the pairs are, and which tokens each language uses."""
    config.max_length_ratio, config.usual_source_tokens = MIN_LENGTH_RATIO, MIN_USUAL_TOKENS
    for _, indices in pairs.ranges():
        own = slice(indices.start, indices.stop)
        ratios = (pairs.target_lengths[own] - LENGTH_SLACK) / pairs.source_lengths[own]
        ratio, tokens = (np.quantile(values, COVERED_SHARE) for values in (ratios, pairs.source_lengths[own]))
        config.max_length_ratio = max(config.max_length_ratio, round(float(ratio), 2))
        config.usual_source_tokens = max(config.usual_source_tokens, int(tokens))
    if not isinstance(pairs.vocabulary, BpeVocabulary):  # a published model has read far more than these pairs
        return

    size = len(pairs.vocabulary.learned_tokens())  # without any tokens that a user has added
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(size, dtype=int))
    for direction in pairs.directions:
        sides = [np.bincount(np.concatenate(side), minlength=size)[:size] for side in pairs.sample(direction)]
        for language, side_counts in zip(direction, sides, strict=True):
            counts[language] += side_counts
        if not config.directions:
            config.token_sides = "".join(
                side_letter(in_sources=MAX_SIDE_ODDS * source > target, in_targets=MAX_SIDE_ODDS * target > source)
                for source, target in zip(sides[0].tolist(), sides[1].tolist(), strict=True)
            )
    config.token_frequencies = {language: frequencies_of(own.tolist()) for language, own in counts.items()}


def widen_statistics(config: TransloomConfig, base: TransloomConfig) -> None:
    """Widens the statistics by the base's, so that a model tuned on short strings still translates long sentences."""
    config.max_length_ratio = max(config.max_length_ratio, base.max_length_ratio)
    config.usual_source_tokens = max(config.usual_source_tokens, base.usual_source_tokens)
    frequencies, base_languages = config.token_frequencies or {}, list(base.token_frequencies or {})
    for language in frequencies:
        for index in best_matches(language, base_languages):
            frequencies[language] = merged(frequencies[language], (base.token_frequencies or {})[base_languages[index]])

    if config.token_sides and base.directions:
        config.token_sides = token_sides(frequencies[config.source_lang or ""], frequencies[config.target_lang or ""])
    elif config.token_sides and base.token_sides:
        config.token_sides = "".join(
            side_letter(in_sources=new in "sb" or old in "sb", in_targets=new in "tb" or old in "tb")
            for new, old in zip(config.token_sides, base.token_sides.ljust(len(config.token_sides), "-"), strict=True)
        )
