"""Writes one set of weights in every format: a run's own, or untrained ones of another size."""

import json
import sys
from pathlib import Path

import torch
from measuring import SIZES

from transloom import TransloomConfig, TransloomForConditionalGeneration
from transloom.data.tokenizer import BpeVocabulary
from transloom.storage.card import Provenance
from transloom.storage.ctranslate2_folder import write_ctranslate2_folder
from transloom.storage.hub_folder import write_hub_folder
from transloom.storage.networks import load_model
from transloom.storage.stock import write_stock_folder

OPUS_MT_TOKENS = 58_000


def with_made_up_tokens(vocabulary: BpeVocabulary, size: int) -> BpeVocabulary:
    tokenizer = json.loads(vocabulary.serialized)
    tokenizer["model"]["vocab"] |= {f" word{token_id}": token_id for token_id in range(len(vocabulary), size)}
    return BpeVocabulary(json.dumps(tokenizer))


def main(run: str, size: str, folder: Path) -> None:
    model, vocabulary = load_model(run)
    if SIZES[size]:
        torch.manual_seed(0)
        vocabulary = with_made_up_tokens(vocabulary, OPUS_MT_TOKENS)
        # Untrained weights write until the limit. With this ratio it is ten tokens, for every sentence and system.
        shape = {name: value for name, value in SIZES[size].items() if name != "optimizer"}
        config = TransloomConfig(vocab_size=len(vocabulary), max_length_ratio=0.0, **shape)
        search, model = model.generation_config, TransloomForConditionalGeneration(config).eval()
        model.generation_config = search
    parts = model, vocabulary, Provenance("Multi30k", "", {})
    write_stock_folder(*parts, folder / "stock")
    write_ctranslate2_folder(*parts, folder / "ctranslate2")
    write_ctranslate2_folder(*parts, folder / "int8", int8=True)
    write_hub_folder(*parts, folder / "hub")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
