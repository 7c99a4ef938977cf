"""The numbers that the page draws, as plain values for JSON. The scripts in `assets/` read them by these keys."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor

from transloom.data.tokenizer import BpeVocabulary
from transloom.data.vocabulary import Side, Vocabulary
from transloom.model import TransloomForConditionalGeneration
from transloom.model.embeddings import sinusoids
from transloom.search.beam_search import SearchStep
from transloom.search.policy import Hypothesis, SearchPolicy, best_first

from .packing import Rounded
from .recording import Recording, SublayerTensors
from .tokens import label_tokens, replay_merges

# Vectors are whole, so that a reader can check the arithmetic. Very many numbers get fewer decimals.
DECIMALS, FEWER_DECIMALS, MANY_NUMBERS = 3, 2, 3_000_000
SHOWN_HIDDEN_DIMENSIONS = 32  # of the feed-forward network's widest vector, which no arithmetic on the page needs
SINUSOID_POSITIONS = 48
SHOWN_TABLE_ROWS = 5
SHOWN_NEIGHBOURS = 6
SHOWN_NEXT_TOKENS = 6
# These show how a word or a character that the vocabulary lacks is still covered by tokens.
UNSEEN_WORD, RARE_CHARACTERS = "unhappifying", "鑫龘𠮷🦚"
SHOWN_CONFIG = [
    "vocab_size", "d_model", "d_ff", "num_heads", "encoder_layers", "decoder_layers", "norm", "embedding_scale",
    "source_vocab_size", "activation", "source_lang", "target_lang",
]  # fmt: skip


class Search(NamedTuple):
    """A beam search's rules and its steps. It has no steps if the page follows a given translation."""

    policy: SearchPolicy
    steps: list[SearchStep]


@torch.no_grad()
def page_data(
    model: TransloomForConditionalGeneration,
    vocabulary: Vocabulary,
    text: str,
    source: list[int],
    target: list[int],
    recording: Recording,
    search: Search,
) -> dict[str, Any]:
    """Returns the data of every figure, for a text with the ids `source` that is translated as `target`."""
    target_tokens = _tokens(vocabulary, target, "target")
    layers = [layer for stack in recording.layers.values() for layer in stack]
    numbers = sum(tensor.numel() for layer in layers for tensors in layer.values() for tensor in tensors.values())
    decimals = DECIMALS if numbers < MANY_NUMBERS else FEWER_DECIMALS
    return {
        "config": {name: getattr(model.config, name) for name in SHOWN_CONFIG},
        "parameters": model.num_parameters(),
        "tokenizer": vocabulary.tokenizer_class,
        "source": _tokens(vocabulary, source),
        "produced": target_tokens,
        "shifted": _tokens(vocabulary, [vocabulary.start_id]) + target_tokens[:-1],  # the decoder's input
        "merges": _merges(vocabulary, text),
        "unseen": _unseen_examples(vocabulary),
        "embeddings": _embeddings(model, vocabulary, source),
        "positions": _positions(recording),
        "decimals": decimals,
        "layers": _layers(recording, decimals),
        "choices": _choices(vocabulary, source, target, recording.probabilities, search.policy),
        "beam_size": search.policy.beam_size,
        "beams": [_beams(vocabulary, step) for step in search.steps],
        "outcome": _outcome(vocabulary, source, target, search) if search.steps else None,
    }


def _merges(vocabulary: Vocabulary, text: str) -> list[Any]:
    """Returns each word of a text with the steps by which BPE builds it. SentencePiece's way has no such steps."""
    if not isinstance(vocabulary, BpeVocabulary):
        return []
    return list(replay_merges(Tokenizer.from_str(vocabulary.serialized), text).items())


def _labels(vocabulary: Vocabulary, ids: list[int], side: Side) -> list[str]:
    return label_tokens(vocabulary.tokens_of(ids, side))


def _last_label(vocabulary: Vocabulary, *ids: int, side: Side = "source") -> str:
    """Returns the label of the last token. That of a byte token depends on the bytes before it."""
    return _labels(vocabulary, list(ids), side)[-1]


def _tokens(vocabulary: Vocabulary, ids: list[int], side: Side = "source") -> list[dict[str, Any]]:
    labels = _labels(vocabulary, ids, side)
    return [{"id": token_id, "text": label} for token_id, label in zip(ids, labels, strict=True)]


def _unseen_examples(vocabulary: Vocabulary) -> list[Any]:
    """Returns a rare word, and a character that has no token of its own, each with the tokens that spell it."""
    known_tokens = set(vocabulary.tokens_of(range(len(vocabulary))))
    unknown_characters = [character for character in RARE_CHARACTERS if character not in known_tokens]
    texts = [UNSEEN_WORD, unknown_characters[0] if unknown_characters else RARE_CHARACTERS]
    return [[text, _tokens(vocabulary, vocabulary.spell(text))] for text in texts]


def _embeddings(model: TransloomForConditionalGeneration, vocabulary: Vocabulary, source: list[int]) -> list[Any]:
    """Returns, for each source token, the rows around it in the embedding table, and its nearest neighbours."""
    table = model.encoder.embedding.weight.cpu()  # (vocab_size, d_model)
    groups = _neighbour_groups(vocabulary, model.config.token_sides, len(table))
    figures = []
    for token_id in source:
        first_row = min(max(0, token_id - SHOWN_TABLE_ROWS // 2), len(table) - SHOWN_TABLE_ROWS)
        rows = [
            [row, _last_label(vocabulary, row), Rounded(table[row], DECIMALS)]
            for row in range(first_row, first_row + SHOWN_TABLE_ROWS)
        ]
        neighbours = {}
        for name, is_in_group in groups.items():
            nearest = nearest_neighbours(table, token_id, among=is_in_group)
            neighbours[name] = [[_last_label(vocabulary, neighbour_id), cosine] for neighbour_id, cosine in nearest]
        figures.append({"rows": rows, "neighbours": neighbours})
    return figures


def _neighbour_groups(vocabulary: Vocabulary, token_sides: str | None, vocab_size: int) -> dict[str, Tensor]:
    """Returns the groups of tokens in which to look for neighbours, each as a mask of shape (vocab_size,).

    They are the tokens of each language, if the config's `token_sides` tells them apart.
    """
    is_text = torch.ones(vocab_size, dtype=torch.bool)
    is_text[[*vocabulary.control_ids, *vocabulary.byte_values]] = False
    if not token_sides or len(token_sides) != vocab_size:
        return {"any": is_text}
    return {
        "source": is_text & torch.tensor([side in ("s", "b") for side in token_sides]),
        "target": is_text & torch.tensor([side in ("t", "b") for side in token_sides]),
    }


def nearest_neighbours(
    table: Tensor, token_id: int, among: Tensor, count: int = SHOWN_NEIGHBOURS
) -> list[tuple[int, float]]:
    """Returns the ids whose embeddings have the highest cosine similarity to this token's, with those cosines.

    `table` is (vocab_size, d_model), and the mask `among`, (vocab_size,), says which tokens may be returned.
    """
    cosines = F.cosine_similarity(table, table[token_id], dim=-1).masked_fill(~among, -math.inf)
    cosines[token_id] = -math.inf
    best = cosines.topk(count)
    nearest = zip(best.indices.tolist(), best.values.tolist(), strict=True)
    return [(neighbour_id, cosine) for neighbour_id, cosine in nearest if cosine > -math.inf]


def _positions(recording: Recording) -> dict[str, Any]:
    """Returns the positional encodings, the cosine between each two of them, and the embeddings that they join."""
    source_length, d_model = recording.embedded.shape
    encodings = sinusoids(torch.arange(max(SINUSOID_POSITIONS, source_length)), d_model)
    directions = F.normalize(encodings)
    return {
        "table": Rounded(encodings, DECIMALS),
        "similarity": Rounded(directions @ directions.T, DECIMALS),
        "embedded": Rounded(recording.embedded, DECIMALS),
    }


def _layers(recording: Recording, decimals: int) -> dict[str, Any]:
    """Returns each stack's input and its layers. The page works out the scores, the weighted sums and the norms."""
    return {
        stack: {
            "input": Rounded(layers[0]["self_attention"]["input"], decimals),
            "layers": [{name: _sublayer(tensors, decimals) for name, tensors in layer.items()} for layer in layers],
        }
        for stack, layers in recording.layers.items()
    }


def _sublayer(tensors: SublayerTensors, decimals: int) -> dict[str, Rounded]:
    decimals_by_name: dict[str, int] = dict.fromkeys(["queries", "keys", "values", "sum"], decimals)
    decimals_by_name |= dict.fromkeys(["weights", "norm_scale", "norm_bias"], DECIMALS)
    figures = {name: Rounded(tensors[name], places) for name, places in decimals_by_name.items() if name in tensors}
    if "hidden" in tensors:
        figures["hidden"] = Rounded(tensors["hidden"][:, :SHOWN_HIDDEN_DIMENSIONS], decimals)
    return figures


def _choices(
    vocabulary: Vocabulary, source: list[int], target: list[int], probabilities: Tensor, policy: SearchPolicy
) -> list[dict[str, Any]]:
    """Returns, for each step, the likeliest tokens that the search may write, and the rank of the target's token."""
    choices = []
    for step, (taken_id, distribution) in enumerate(zip(target, probabilities, strict=True)):
        allowed = distribution.clone()
        allowed[policy.banned_for([source]) + ([policy.end_id] if step == 0 else [])] = -1
        shown_ids = allowed.topk(SHOWN_NEXT_TOKENS).indices.tolist()
        if taken_id not in shown_ids:
            shown_ids.append(taken_id)
        candidates = [
            [_last_label(vocabulary, *target[:step], token_id, side="target"), float(distribution[token_id])]
            for token_id in shown_ids
        ]
        rank = 1 + int((allowed > distribution[taken_id]).sum())
        choices.append({"taken": shown_ids.index(taken_id), "rank": rank, "candidates": candidates})
    return choices


def _beams(vocabulary: Vocabulary, step: SearchStep) -> list[dict[str, Any]]:
    """Returns the candidates of one step of the beam search, and what became of each."""
    beams = []
    for beam in step.candidates:
        if beam in step.ended:
            fate = "finished"
        elif beam in step.live:
            fate = "kept"
        elif beam.ids[-1] == vocabulary.end_id:
            fate = "ends_too_low"  # only the best beam_size candidates may finish
        else:
            fate = "dropped"
        beams.append({"tokens": _labels(vocabulary, beam.ids, "target"), "score": beam.logprob, "fate": fate})
    return beams


def _outcome(vocabulary: Vocabulary, source: list[int], target: list[int], search: Search) -> dict[str, Any]:
    """Returns the finished translations with the arithmetic of their ranking, and the reason why the search stopped."""
    policy, length, live = search.policy, len(search.steps), search.steps[-1].live
    logprobs = {tuple(beam.ids): beam.logprob for step in search.steps for beam in step.ended}
    finished = best_first(Hypothesis(list(ids), policy.score(logprob, len(ids))) for ids, logprob in logprobs.items())
    rows = [
        {
            "tokens": _labels(vocabulary, ids, "target"),
            "logprob": logprobs[tuple(ids)],
            "penalty": 1 / policy.score(1, len(ids)),
            "score": score,
            "is_used": ids == target,
        }
        for ids, score in finished
    ]
    if length == policy.length_limit(source) or not live:
        return {"finished": rows, "reason": "stop_at_limit", "figures": {"length": length}}
    figures = {"best_live": policy.score(live[0].logprob, length), "to_beat": finished[policy.beam_size - 1].score}
    return {"finished": rows, "reason": "stop_no_better", "figures": figures}
