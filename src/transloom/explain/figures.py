"""What the page draws, as plain values. It shows the first few numbers of each vector, which keeps it small."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from transloom.data.tokenizer import BYTE_TOKENS, CONTROL_TOKENS, Vocabulary, load_tokenizer
from transloom.model import TransloomForConditionalGeneration
from transloom.model.embeddings import sinusoids
from transloom.search.beam_search import SearchStep

from .recording import Recording, Values
from .tokens import labels, merge_histories, neighbours

SHOWN, SHOWN_OF_A_HEAD = 32, 12
TABLE_POSITIONS, TABLE_COLUMNS = 48, 128
CANDIDATES = 6
UNSEEN_WORD, RARE_CHARACTERS = "unhappifying", "鑫龘𠮷🦚"


def page_data(
    model: TransloomForConditionalGeneration, vocabulary: Vocabulary, text: str, source: list[int],
    target: list[int], recording: Recording, steps: list[SearchStep],
) -> dict[str, Any]:  # fmt: skip
    tokenizer = load_tokenizer(vocabulary.serialized)

    def tokens(ids: list[int]) -> list[dict[str, Any]]:
        return [{"id": i, "text": label} for i, label in zip(ids, labels(tokenizer, ids), strict=True)]

    config, known = model.config, tokenizer.get_vocab()
    sizes = ("vocab_size", "d_model", "d_ff", "num_heads", "encoder_layers", "decoder_layers", "norm")
    unseen = [UNSEEN_WORD, next((char for char in RARE_CHARACTERS if char not in known), RARE_CHARACTERS)]
    waves = sinusoids(torch.arange(max(TABLE_POSITIONS, len(source))), config.d_model)
    return {
        "config": {name: getattr(config, name) for name in (*sizes, "embedding_scale", "source_lang", "target_lang")},
        "parameters": model.num_parameters(),
        "source": tokens(source),
        "produced": tokens(target),
        "shifted": [*tokens([vocabulary.start_id]), *tokens(target)[:-1]],
        "merges": list(merge_histories(tokenizer, text).items()),
        "unseen": [[word, tokens(ids[:-1])] for word, ids in zip(unseen, vocabulary.encode(unseen), strict=True)],
        "embeddings": [_embedding(model, tokenizer, token_id) for token_id in source],
        "positions": {
            "table": _rounded(waves[:, :TABLE_COLUMNS]),
            "similarity": _rounded(F.normalize(waves) @ F.normalize(waves).T),
            "embedded": _rounded(recording.embedded[:, :SHOWN]),
            "sum": _rounded(recording.with_positions[:, :SHOWN]),
        },
        "layers": {
            stack: [{name: _sublayer(values) for name, values in layer.items()} for layer in layers]
            for stack, layers in recording.layers.items()
        },
        "choices": [_choice(tokenizer, row, target[: i + 1]) for i, row in enumerate(recording.probabilities)],
        "beams": [_beams(tokenizer, step) for step in steps],
    }


def _rounded(values: Tensor, decimals: int = 2) -> Any:
    return values.cpu().double().round(decimals=decimals).tolist()


def _embedding(model: TransloomForConditionalGeneration, tokenizer: PreTrainedTokenizerFast, token_id: int) -> Any:
    table, sides = model.encoder.embedding.weight.cpu(), model.config.token_sides
    if sides and len(sides) == len(table):
        groups = {name: torch.tensor([side in (name[0], "b") for side in sides]) for name in ("source", "target")}
    else:
        groups = {"any": torch.ones(len(table), dtype=torch.bool)}
    is_learned = torch.ones(len(table), dtype=torch.bool)
    is_learned[[tokenizer.backend_tokenizer.token_to_id(token) for token in CONTROL_TOKENS + BYTE_TOKENS]] = False
    first = min(max(0, token_id - 2), len(table) - 5)
    return {
        "rows": [[i, labels(tokenizer, [i])[0], _rounded(table[i, :SHOWN], 3)] for i in range(first, first + 5)],
        "neighbours": {
            name: [[labels(tokenizer, [i])[0], cosine] for i, cosine in neighbours(table, token_id, among & is_learned)]
            for name, among in groups.items()
        },
    }


def _sublayer(values: Values) -> dict[str, Any]:
    whole = {name: _rounded(values[name], 3 if name == "weights" else 2) for name in {"weights", "scores"} & {*values}}
    cut = {
        name: _rounded(vectors[..., : SHOWN if vectors.ndim == 2 else SHOWN_OF_A_HEAD])
        for name, vectors in values.items()
        if name not in whole
    }
    return cut | whole


def _choice(tokenizer: PreTrainedTokenizerFast, probabilities: Tensor, so_far: list[int]) -> dict[str, Any]:
    *before, taken = so_far
    ids = list(dict.fromkeys([*probabilities.topk(CANDIDATES).indices.tolist(), taken]))
    return {
        "taken": ids.index(taken),
        "rank": int((probabilities > probabilities[taken]).sum()) + 1,
        "candidates": [[labels(tokenizer, [*before, i])[-1], float(probabilities[i])] for i in ids],
    }


def _beams(tokenizer: PreTrainedTokenizerFast, step: SearchStep) -> list[dict[str, Any]]:
    return [
        {
            "tokens": labels(tokenizer, beam.ids),
            "score": beam.logprob,
            "fate": "finished" if beam in step.ended else "kept" if beam in step.live else "dropped",
        }
        for beam in step.candidates
    ]
