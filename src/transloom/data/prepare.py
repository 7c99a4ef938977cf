"""From clean training splits to what training needs: a vocabulary, and the pairs as token ids. Both are cached."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from transloom.common.errors import InputError, setting
from transloom.corpus.cache import cache_key, cached
from transloom.corpus.hashes import mix
from transloom.corpus.mixture import Mixture, Source
from transloom.corpus.splits import Split
from transloom.corpus.tables import Columns, derive_columns, map_on_cores
from transloom.text.spans import SpanFinder

from .direction import new_tag, tagged_for
from .pairs import TokenizedPairs, TokenizedSource
from .placeholders import encode_with_spans
from .settings import DataSettings
from .tokenizer import BpeVocabulary, train_tokenizer, with_more_tokens
from .vocabulary import Vocabulary

# BPE holds every distinct word in memory, and a sample this large already gives the same common merges.
TOKENIZER_SAMPLE_LETTERS = 8_000_000


def prepare(mixture: Mixture, settings: DataSettings, vocabulary: Vocabulary | None = None) -> TokenizedPairs:
    """Tokenizes the training pairs, and drops from the mixture those that have too many tokens.

    A vocabulary is learned from the pairs, unless that of an earlier model is given.
    """
    if vocabulary is None:
        vocabulary = BpeVocabulary(_train_tokenizer_once(mixture, settings.vocab_size))
        vocabulary = with_more_tokens(vocabulary, [new_tag(lang) for lang in languages_to_tag(mixture)])
    if isinstance(vocabulary, BpeVocabulary):
        vocabulary = BpeVocabulary(vocabulary.serialized, has_placeholders=bool(settings.placeholder_rate))
    sources = mixture.sources()
    parts = [_tokenize_once(source, vocabulary, settings.protect) for source in sources]

    parts = _without_long_pairs(mixture, sources, parts, settings.max_tokens)
    targets = {direction.target for direction in mixture.directions}
    only_target = targets.pop() if len(targets) == 1 else None
    return replace(TokenizedPairs.joined(parts), vocabulary=tagged_for(only_target, vocabulary))


def _without_long_pairs(
    mixture: Mixture, sources: list[Source], parts: list[TokenizedPairs], max_tokens: int
) -> list[TokenizedPairs]:
    """Drops a pair that is too long in one direction from both, so that the report can count it once.

    `parts` are the token ids of the `sources`. An `origin` is a table of pairs as it was read, and `rows` index it.
    """
    is_too_long = {train.origin: np.zeros(len(train.origin.pairs), dtype=bool) for train in mixture.splits("train")}
    for source, part in zip(sources, parts, strict=True):
        longer_sides = np.maximum(part.source_lengths, part.target_lengths)
        is_too_long[source.pairs.origin][source.pairs.rows[longer_sides > max_tokens]] = True
    are_kept = [~is_too_long[source.pairs.origin][source.pairs.rows] for source in sources]
    for train in mixture.splits("train"):
        train.drop("over_max_tokens", is_too_long[train.origin][train.rows])
        if not len(train):
            raise InputError(
                f"Every training pair has more than {max_tokens} tokens. Raise {setting('data.max_tokens')}."
            )
    return [part.only(is_kept) for part, is_kept in zip(parts, are_kept, strict=True)]


def languages_to_tag(mixture: Mixture) -> list[str]:
    """Returns the target languages that need a tag. If a model offers only one, that is what no tag asks for.

    A helper direction is one that the model learns only in order to back-translate.
    """
    targets = list(dict.fromkeys(direction.target for direction in mixture.directions))
    helper_targets = [direction.target for direction in mixture.helper_directions if direction.target not in targets]
    return list(dict.fromkeys([*(targets if len(targets) > 1 else []), *helper_targets]))


def sample_texts(mixture: Mixture) -> list[str]:
    """Returns sentences of both sides of every language pair, in the shares that they have in an epoch."""
    trains = mixture.splits("train")
    shares = np.array([len(train) for train in trains]) ** (1 / mixture.settings.temperature)
    texts = []
    for train, share in zip(trains, shares / shares.sum(), strict=True):
        measures = train.origin.measures
        # Sorting by a hash is a shuffle that needs no seed, and does not depend on the order of the files.
        shuffled = train.rows[np.argsort(mix(train.pair_hashes()), kind="stable")]
        letters_so_far = np.cumsum(measures.source.width[shuffled] + measures.target.width[shuffled])
        sample = Split(train.origin, np.sort(shuffled[letters_so_far <= share * TOKENIZER_SAMPLE_LETTERS]))
        sources, targets = sample.texts()
        texts += sources + targets
    return texts


def _train_tokenizer_once(mixture: Mixture, vocab_size: int) -> str:
    """Returns the serialized tokenizer of the training pairs, from the cache if it is there."""

    def train_into(folder: Path) -> None:
        # A large corpus has this done in another process, because the memory that it takes is not given back.
        rows = sum(map(len, mixture.splits("train")))
        [serialized] = map_on_cores(
            lambda texts: train_tokenizer(texts, vocab_size).to_str(), [sample_texts(mixture)], rows
        )
        (folder / "tokenizer.json").write_text(serialized, "utf-8")

    fingerprints = [train.fingerprint() for train in mixture.splits("train")]
    folder = cached(cache_key(fingerprints, mixture.settings.temperature, vocab_size), train_into)
    return (folder / "tokenizer.json").read_text("utf-8")


def _tokenize_once(source: Source, vocabulary: Vocabulary, patterns: list[str]) -> TokenizedPairs:
    """Returns the ids of all of a source's pairs, from the cache if they are there."""
    vocabulary, pairs = tagged_for(source.direction.target, vocabulary), source.pairs
    table_of_texts, rows, is_reversed = pairs.origin.pairs, pairs.rows, pairs.is_reversed

    def tokenize(texts: Columns) -> Columns:
        sources, targets = (texts["target"], texts["source"]) if is_reversed else (texts["source"], texts["target"])
        return id_columns(*encode_pairs(vocabulary, sources, targets, patterns))

    key = cache_key(vocabulary.serialized, vocabulary.placeholder_ids, vocabulary.language_tag, patterns, is_reversed)
    table = derive_columns(table_of_texts, rows, tokenize, id_column_types(vocabulary), key, "Tokenizing")
    tag_count = 1 if vocabulary.language_tag else 0
    tokenized = TokenizedSource(source.direction, len(rows), source.repeats, tag_count, source.is_helper)
    return TokenizedPairs.from_table(table, vocabulary, [tokenized])


def encode_pairs(
    vocabulary: Vocabulary, sources: list[str], targets: list[str], patterns: list[str]
) -> tuple[list[list[int]], list[list[int]]]:
    """Returns the ids that a model trains on for some pairs. `patterns` are the user's own codes."""
    if vocabulary.placeholder_ids:
        return encode_with_spans(vocabulary, sources, targets, SpanFinder(patterns))
    return vocabulary.encode(sources), vocabulary.encode(targets, "target")


def id_columns(sources: list[list[int]], targets: list[list[int]]) -> Columns:
    """Returns encoded pairs as the columns of the table that `TokenizedPairs` reads."""
    return {
        "source": sources,
        "target": targets,
        "source_length": [len(ids) for ids in sources],
        "target_length": [len(ids) for ids in targets],
    }


def id_column_types(vocabulary: Vocabulary) -> dict[str, pa.DataType]:
    ids_type = pa.list_(pa.uint16() if max(len(vocabulary), vocabulary.source_size) <= 2**16 else pa.int32())
    return {"source": ids_type, "target": ids_type, "source_length": pa.int32(), "target_length": pa.int32()}
