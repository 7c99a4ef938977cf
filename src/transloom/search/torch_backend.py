"""The backend that runs our own search, with torch."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from transloom.data.batching import pad
from transloom.data.grouping import group_by_length
from transloom.model import TransloomForConditionalGeneration

from .backend import MAX_LOGITS, MAX_RATED_TOKENS, MAX_SEARCHED_TOKENS, Result, Sentences, in_batches, pair_lengths
from .batched_search import batched_beam_search
from .beam_search import Stepper, beam_search
from .ensemble import EnsembleStepper, log_mean
from .fast_paths import choose_stepper, suits_numpy
from .numpy_stepper import NumpyStepper, on_one_thread
from .policy import Hypothesis, SearchPolicy
from .sampling import sample

MAX_CPU_CACHED_KEYS = 2**25  # a large model reaches this many values before its batch has the most tokens
MAX_NUMPY_SENTENCES = 8
THREAD_BATCH_SIZE = 256
MIN_THREADED_BATCHES = 3  # with fewer batches, or smaller ones, one thread would mostly wait for the other


class TorchBackend:
    """Runs our own search over one model, or over an ensemble of several that share a vocabulary and a device.

    With `may_set_threads`, a CPU may work on two batches at once, and on a few sentences in NumPy. A training run
    leaves that off.
    """

    def __init__(self, *models: TransloomForConditionalGeneration, may_set_threads: bool = False) -> None:
        self.models, self.may_set_threads = models, may_set_threads
        self._stepper_makers = [choose_stepper(model) for model in models]

    def _make_stepper(self, beam_size: int) -> Stepper:
        steppers = [make_stepper(beam_size) for make_stepper in self._stepper_makers]
        return steppers[0] if len(steppers) == 1 else EnsembleStepper(steppers)

    @cached_property
    def _uses_numpy(self) -> bool:
        if not self.may_set_threads or len(self.models) > 1:
            return False
        with on_one_thread():
            return suits_numpy(self.models[0])

    @property
    def _max_searched_tokens(self) -> int:
        if self.models[0].device.type != "cpu":
            return MAX_SEARCHED_TOKENS
        keys_of_a_token = sum(model.config.decoder_layers * model.config.d_model for model in self.models)
        return min(MAX_SEARCHED_TOKENS, MAX_CPU_CACHED_KEYS // keys_of_a_token)

    def search(self, sources: Sentences, policy: SearchPolicy, batch_size: int) -> list[list[Hypothesis]]:
        def search_batch(indices: list[int]) -> list[list[Hypothesis]]:
            batch = [sources[index] for index in indices]
            if len(sources) <= MAX_NUMPY_SENTENCES and self._uses_numpy:
                return _search_in_numpy(self.models[0], batch, policy)
            return batched_beam_search(self._make_stepper(policy.beam_size), batch, policy)

        return self._in_batches(search_batch, sources, self._max_searched_tokens // policy.beam_size, batch_size)

    def sample(
        self, sources: Sentences, policy: SearchPolicy, seeds: Sentences, temperature: float, batch_size: int
    ) -> list[Hypothesis]:
        def sample_batch(indices: list[int]) -> list[Hypothesis]:
            batch, batch_seeds = [sources[index] for index in indices], [seeds[index] for index in indices]
            return sample(self._make_stepper(1), batch, policy, batch_seeds, temperature)

        return self._in_batches(sample_batch, sources, self._max_searched_tokens, batch_size)

    @torch.inference_mode()
    def rate(self, sources: Sentences, targets: Sentences, batch_size: int) -> list[float]:
        config, device = self.models[0].config, self.models[0].device
        pad_id = config.pad_token_id

        def rate_batch(indices: list[int]) -> list[float]:
            source = pad([sources[index] for index in indices], pad_id).to(device)
            target = pad([targets[index] for index in indices], pad_id).to(device)
            logprobs = log_mean([_target_logprobs(model, source, target) for model in self.models])
            is_token = target != pad_id
            return ((logprobs * is_token).sum(dim=1) / is_token.sum(dim=1)).tolist()

        max_tokens = min(MAX_RATED_TOKENS, MAX_LOGITS // config.vocab_size)
        with _evaluating(self.models):
            return in_batches(rate_batch, pair_lengths(sources, targets), max_tokens, batch_size)

    def _in_batches(
        self, work: Callable[[list[int]], list[Result]], sources: Sentences, max_tokens: int, batch_size: int
    ) -> list[Result]:
        if not sources:
            return []
        lengths = [len(source) for source in sources]
        with _evaluating(self.models):
            if self.may_set_threads and two_threads_pay(len(sources), batch_size):
                batch_size = min(batch_size, thread_batch_size(lengths, max_tokens))
                return in_batches(work, lengths, max_tokens, batch_size, map_in_two_threads)
            return in_batches(work, lengths, max_tokens, batch_size)


def _search_in_numpy(
    model: TransloomForConditionalGeneration, sources: Sentences, policy: SearchPolicy
) -> list[list[Hypothesis]]:
    with on_one_thread():
        if len(sources) == 1:  # the plain search makes fewer calls
            return [beam_search(NumpyStepper(model), sources[0], policy)]
        return batched_beam_search(NumpyStepper(model), sources, policy)


def _target_logprobs(model: TransloomForConditionalGeneration, source: Tensor, target: Tensor) -> Tensor:
    """Returns the log-probability of each token of the padded targets, (batch, target)."""
    decoder_input = model.prepare_decoder_input_ids_from_labels(target)
    mask = source != model.config.pad_token_id
    logits = model(input_ids=source, attention_mask=mask, decoder_input_ids=decoder_input, use_cache=False).logits
    return -F.cross_entropy(logits.flatten(0, 1), target.flatten(), reduction="none").view(target.shape)


@contextmanager
def _evaluating(models: Sequence[TransloomForConditionalGeneration]) -> Iterator[None]:
    """Turns dropout and autocast off for a while, because a model may be in the middle of its training."""
    in_training = [module for model in models for module in model.modules() if module.training]
    for module in in_training:
        module.training = False
    try:
        with torch.autocast(models[0].device.type, enabled=False):
            yield
    finally:
        for module in in_training:
            module.training = True


def two_threads_pay(sentence_count: int, batch_size: int) -> bool:
    """Whether it is faster to search two batches at once, each on half of the cores.

    A step of a search is hundreds of small operations. Python's share of them keeps only one core busy, and so do the
    last steps of a batch, where few sentences are left. The other batch's arithmetic fills that time.
    """
    has_enough_work = sentence_count >= MIN_THREADED_BATCHES * THREAD_BATCH_SIZE and batch_size >= THREAD_BATCH_SIZE
    return has_enough_work and torch.get_num_threads() % 2 == 0


def thread_batch_size(lengths: list[int], max_tokens: int) -> int:
    """Returns a batch size for two threads. A small last batch would leave one idle, so the full ones share it out."""
    *sizes, last_size = [len(batch) for batch in group_by_length(np.array(lengths), max_tokens, THREAD_BATCH_SIZE)]
    full_batches = sizes.count(THREAD_BATCH_SIZE)
    if full_batches and last_size < THREAD_BATCH_SIZE / 2:
        return THREAD_BATCH_SIZE + math.ceil(last_size / full_batches)
    return THREAD_BATCH_SIZE


def map_in_two_threads(work: Callable[[list[int]], Result], batches: Sequence[list[int]]) -> list[Result]:
    cores = torch.get_num_threads()

    def take_half_of_the_cores() -> None:
        torch.get_num_threads()  # torch sets a thread up at its first use, which would undo the next line
        torch.set_num_threads(max(1, cores // 2))

    try:
        with ThreadPoolExecutor(2, initializer=take_half_of_the_cores) as threads:
            return list(threads.map(work, batches))
    finally:
        torch.set_num_threads(cores)  # the number that was set last is also the one that each new thread starts with
