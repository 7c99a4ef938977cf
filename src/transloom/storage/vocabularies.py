"""A vocabulary as it is stored: in a model folder, in a checkpoint, or as a tokenizer that the user holds.

It comes back with the language tag of its model's own target language, if it has such tags.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from transloom.common.errors import InputError
from transloom.data.direction import tagged_for
from transloom.data.marian_vocabulary import OPTIONAL_FILES, REQUIRED_FILES, MarianVocabulary
from transloom.data.tokenizer import BpeVocabulary
from transloom.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from transloom.model import TransloomConfig


def find_file(location: str, name: str) -> Path | None:
    """Returns a file of a model folder or of a Hub repository, or None if it has none of that name."""
    if Path(location).is_dir():
        return Path(location, name) if Path(location, name).is_file() else None
    from transformers.utils import cached_file  # only now, because a CTranslate2 export opens without transformers

    path = cached_file(location, name, _raise_exceptions_for_missing_entries=False)
    return Path(path) if path else None


def read_vocabulary(location: str, config: "TransloomConfig") -> Vocabulary:
    """Returns the vocabulary beside a model, after checking that it is the one that the weights were trained with."""
    is_marian = has_marian_vocabulary(config)
    vocabulary = read_marian_vocabulary(location) if is_marian else _read_bpe_vocabulary(location, config)
    if not _belong_together(vocabulary, config):
        name = "tokenizer" if is_marian else "tokenizer.json"
        raise ValueError(f"its {name} belongs to another model. Restore its own, or export it again.")
    return tagged_for(config.target_lang, vocabulary)


def _read_bpe_vocabulary(location: str, config: "TransloomConfig") -> BpeVocabulary:
    try:
        serialized = (find_file(location, "tokenizer.json") or Path(location, "tokenizer.json")).read_text(
            encoding="utf-8"
        )
        return BpeVocabulary(serialized, config.carries_placeholders)
    except Exception as error:  # the tokenizers library raises nothing more exact
        raise ValueError(f"its tokenizer.json is missing or damaged. Export it again. ({error})") from error


def read_marian_vocabulary(location: str) -> MarianVocabulary:
    paths = {name: find_file(location, name) for name in (*REQUIRED_FILES, *OPTIONAL_FILES)}
    try:
        return MarianVocabulary({name: path.read_bytes() for name, path in paths.items() if path})
    except KeyError as error:
        raise ValueError(f"its {error.args[0]} is missing.") from error
    except (RuntimeError, ValueError, TypeError, AttributeError) as error:
        raise ValueError(
            f"one of {', '.join(REQUIRED_FILES)} and tokenizer_config.json is damaged. ({error})"
        ) from error


def write_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    for name, content in vocabulary.files().items():
        (folder / name).write_bytes(content)


def deserialize_vocabulary(serialized: str, config: "TransloomConfig") -> Vocabulary:
    """Returns the vocabulary that a checkpoint holds."""
    if has_marian_vocabulary(config):
        return tagged_for(config.target_lang, MarianVocabulary.from_serialized(serialized))
    return BpeVocabulary(serialized, config.carries_placeholders)


def vocabulary_in_memory(tokenizer: Any, config: "TransloomConfig") -> Vocabulary:
    """Returns the vocabulary of a transformers tokenizer, after checking that it is this model's."""
    mismatch = InputError("This tokenizer belongs to another model. Give the one that this model was trained with.")
    vocabulary: Vocabulary
    if isinstance(tokenizer, Vocabulary):
        vocabulary = tokenizer
    elif hasattr(tokenizer, "spm_source"):
        vocabulary = MarianVocabulary.from_tokenizer(tokenizer)
        if len(tokenizer) > vocabulary.source_size:
            raise InputError("This MarianTokenizer has added tokens, which Transloom cannot use.")
    elif hasattr(tokenizer, "backend_tokenizer"):
        try:
            vocabulary = BpeVocabulary(tokenizer.backend_tokenizer.to_str(), config.carries_placeholders)
        except ValueError as error:  # it lacks our control tokens
            raise mismatch from error
    else:
        raise TypeError(f"from_model takes the model's transformers tokenizer, not a {type(tokenizer).__name__}.")
    has_added_tokens = isinstance(vocabulary, BpeVocabulary) and len(vocabulary) > len(vocabulary.learned_tokens())
    if has_added_tokens and len(vocabulary) > config.vocab_size:
        raise InputError("This tokenizer has added tokens. Call model.resize_token_embeddings(len(tokenizer)) first.")
    if not _belong_together(vocabulary, config):
        raise mismatch
    return tagged_for(config.target_lang, vocabulary)


def has_marian_vocabulary(config: "TransloomConfig") -> bool:
    return getattr(config, "tokenizer_class", None) == MarianVocabulary.tokenizer_class


def _belong_together(vocabulary: Vocabulary, config: "TransloomConfig") -> bool:
    sides = config.token_sides
    if sides and isinstance(vocabulary, BpeVocabulary) and len(sides) != len(vocabulary.learned_tokens()):
        return False
    return config.vocabulary_hash in (None, vocabulary.fingerprint()) and len(vocabulary) <= config.vocab_size
