"""What a run learns from: by name for the model card, and by content to notice a change."""

import hashlib
from contextlib import suppress
from pathlib import Path

import xxhash
from torch import nn

from transloom.common.errors import InputError
from transloom.common.files import looks_like_hub_id
from transloom.corpus import builtin
from transloom.corpus.corpus import HELD_OUT, Corpus
from transloom.corpus.locate import corpus_paths
from transloom.corpus.settings import Names, listed
from transloom.data.settings import DataSettings
from transloom.storage.card import Provenance

CORPUS_ROLES = ("corpus", *HELD_OUT)  # the settings that name files


def describe_origin(settings: DataSettings, corpus: Corpus, base_model: str | None, knows_base: bool) -> Provenance:
    """`knows_base` says whether the sentences that the base model was trained on are known."""
    names = listed(settings.corpus)
    overlap = {name: int(corpus["train"].repeats(corpus[name].sentence_hashes()).sum()) for name in HELD_OUT}
    return Provenance(
        corpus=", ".join(map(public_name, names)),
        corpus_hash=xxhash.xxh3_64_hexdigest("".join(split.fingerprint() for split in corpus.values()).encode()),
        pairs={name: len(split) for name, split in corpus.items()},
        credit=" ".join(builtin.CREDITS[name] for name in names if name in builtin.CREDITS),
        base_model=public_name(base_model) if base_model else "",
        overlap=overlap,
        base_overlap_unknown=bool(base_model) and not knows_base,
    )


def public_name(name: str) -> str:
    """A model card may be published, so it names no folders of the user's machine."""
    if name.startswith(builtin.PREFIX) or looks_like_hub_id(name):
        return name
    return Path(name).expanduser().resolve().name


def hashes_by_role(settings: DataSettings) -> dict[str, dict[str, str]]:
    """Returns the file hashes of the corpus, and of the validation and test pairs that were given apart from it."""
    return {role: file_hashes(getattr(settings, role), settings) for role in CORPUS_ROLES}


def file_hashes(names: Names | None, settings: DataSettings) -> dict[str, str]:
    """Returns the path and hash of each of a corpus's files. A Hub dataset has none."""
    if not names:
        return {}
    paths = dict.fromkeys(corpus_paths(names, settings))  # an archive or a workbook comes once for each of its parts
    return {str(path): _sha256(path) for path in paths}


def changed_files(stored: dict[str, str], names: Names, settings: DataSettings) -> list[str]:
    """Returns the corpus's files whose content is none of the `stored` hashes. A corpus that is gone has none."""
    now = {name: _sha256(Path(name)) for name in stored if Path(name).is_file()}
    if now:
        with suppress(InputError):  # what is left of it may be no corpus
            for path in corpus_paths(names, settings):
                if str(path) not in now:
                    now[str(path)] = _sha256(path)
    known = set(stored.values())
    return [name for name, found in now.items() if found not in known]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def weights_hash(network: nn.Module) -> str:
    digest = xxhash.xxh3_64()
    for weight in network.parameters():
        digest.update(weight.detach().float().numpy().tobytes())
    return digest.hexdigest()
