"""What a run learns from: by name for the model card, and by content to notice a change."""

from pathlib import Path

import xxhash
from torch import nn

from transloom.data import builtin
from transloom.data.corpus import Corpus
from transloom.data.prepare import Prepared
from transloom.data.settings import DataSettings, listed
from transloom.export.card import Provenance


def describe_origin(settings: DataSettings, corpus: Corpus, base_model: str | None) -> Provenance:
    names = listed(settings.corpus)
    return Provenance(
        corpus=", ".join(map(_public_name, names)),
        corpus_hash=xxhash.xxh3_64_hexdigest("".join(split.fingerprint() for split in corpus.values()).encode()),
        pairs={name: len(split) for name, split in corpus.items()},
        credit=" ".join(builtin.CREDITS[name] for name in names if name in builtin.CREDITS),
        base_model=_public_name(base_model) if base_model else "",
    )


def _public_name(name: str) -> str:
    """A model card may be published, so it names no folders of the user's machine."""
    path = Path(name).expanduser()
    return path.resolve().name if path.parent.is_dir() and not name.startswith(builtin.PREFIX) else name


def content_hashes(data: Prepared, base: nn.Module | None) -> dict[str, str]:
    hashes = {
        f"the corpus's {name} split": f"{len(split)} pairs (hash {split.fingerprint()})"
        for name, split in data.corpus.items()
    }
    hashes["the tokenizer"] = xxhash.xxh3_64_hexdigest(repr(sorted(data.tokenizer.get_vocab().items())).encode())
    digest = xxhash.xxh3_64()
    for weight in base.parameters() if base else ():
        digest.update(weight.detach().float().numpy().tobytes())
    return hashes | {"the weights of --model.init_from": digest.hexdigest() if base else "none"}
