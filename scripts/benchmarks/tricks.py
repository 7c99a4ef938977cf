"""How much longer training steps and translating take with each speed trick replaced by its plain twin."""

import time
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from measuring import print_table, read_split

BATCH_PAIRS, BATCHES = 120, 8


def run(arguments: Namespace, scratch: Path) -> None:
    # Only now, because torch reads the number of threads as it loads.
    import torch

    from transloom import Translator
    from transloom.data.batching import pad, unpadded_indices
    from transloom.model import dropout
    from transloom.search import batched_search, beam_search, products, torch_backend
    from transloom.storage.networks import load_model
    from transloom.training import fused_loss, loss, optimizer, packed

    pairs = sorted(read_split(Path(arguments.run_dir), "validation"), key=lambda pair: len(pair["target"]))
    network, vocabulary = load_model(arguments.run_dir)
    updater = optimizer.MuonAdamW(network.train(), learning_rate=1e-5, weight_decay=0.1, muon=True)

    def train() -> None:
        for start in range(0, BATCH_PAIRS * BATCHES, BATCH_PAIRS):
            batch = pairs[start : start + BATCH_PAIRS]
            source, target = (
                pad(vocabulary.encode([pair[side] for pair in batch]), vocabulary.pad_id)
                for side in ("source", "target")
            )
            indices = unpadded_indices(target, vocabulary.pad_id)
            decoder_input = network.prepare_decoder_input_ids_from_labels(target)
            hidden = packed.packed_hidden_states(network, source, decoder_input, indices)
            embedding = network.output_projection.weight
            fused_loss.fused_loss(hidden, embedding, target.flatten()[indices], 0.1).backward()
            updater.step()
            updater.zero_grad()

    def padded_hidden_states(network: Any, source: Any, decoder_input: Any, indices: Any) -> Any:
        mask = source != vocabulary.pad_id
        return network.decoder(decoder_input, network.encoder(source, mask)[0], mask)[0].flatten(0, 1)[indices]

    def plain_loss(hidden: Any, embedding: Any, targets: Any, smoothing: float) -> Any:
        return loss.label_smoothed_loss(hidden @ embedding.T, targets, smoothing)

    def plain_candidates(beam_logprobs: Any, logprobs: Any, count: int) -> Any:
        totals, indices = torch.topk((beam_logprobs[:, :, None] + logprobs).flatten(1), count)
        return totals, indices // logprobs.size(2), indices % logprobs.size(2)

    def plain_search(stepper: Any, sources: Any, policy: Any) -> Any:
        return [beam_search.beam_search(stepper, source, policy) for source in sources]

    training_tricks = {
        "Packing": patch.object(packed, "packed_hidden_states", padded_hidden_states),
        "The fused loss": patch.object(fused_loss, "fused_loss", plain_loss),
        "Dropout from a tape": patch.object(dropout, "dropout_from_tape", dropout.dropout),
    }
    search_tricks = {
        "Searching sentences in batches": patch.object(torch_backend, "batched_beam_search", plain_search),
        "The key-value cache": patch.object(
            torch_backend.TorchBackend,
            "_make_stepper",
            lambda self, beam_size: beam_search.PlainStepper(self.models[0]),
        ),
        "Ranking only the best groups of tokens": patch.object(batched_search, "best_candidates", plain_candidates),
        "Two batches at once": patch.object(torch_backend, "two_threads_pay", lambda *_: False),
    }
    if products.onednn_is_faster():
        search_tricks["Products by oneDNN"] = patch.object(products, "onednn_is_faster", lambda: False)
    single_tricks = {"A step in NumPy": patch.object(torch_backend, "MAX_NUMPY_SENTENCES", 0)}
    translator, sources = Translator.from_pretrained(arguments.run_dir), [pair["source"] for pair in pairs]

    def translate_singly() -> None:
        for source in sources[::20]:
            translator.search([source])

    rows = _slowdowns("Training", train, training_tricks, arguments.rounds)
    rows += _slowdowns("Translating", lambda: translator.search(sources), search_tricks, arguments.rounds)
    rows += _slowdowns("Single sentences", translate_singly, single_tricks, arguments.rounds)
    print_table(f"Median of {arguments.rounds} rounds", ["Work", "Trick", "Time without it"], rows)


def _slowdowns(
    name: str, work: Callable[[], object], patches: Mapping[str, AbstractContextManager[Any]], rounds: int
) -> list[list[str]]:
    """Each time without a trick is set against the time with all of them, taken just before it."""

    def seconds(context: AbstractContextManager[Any]) -> float:
        with context:
            started = time.perf_counter()
            work()
            return time.perf_counter() - started

    work()  # the first time is slow, as memory is claimed
    rows = []
    for trick, without_it in patches.items():
        ratios = []
        for _ in range(rounds):
            with_all = seconds(nullcontext())
            ratios.append(seconds(without_it) / with_all)
        rows.append([name, trick, f"{median(ratios) - 1:+.0%}"])
    return rows
