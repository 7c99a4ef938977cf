"""The check of a variant before it is trained, so that a fault in it costs seconds and not a run.

Training sees a whole target at once, in a padded batch. Translating sees a token at a time, from an exported folder.
A variant can easily learn well in the first way, and compute something else in the second.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import GenerationConfig

from transloom.common.errors import InputError, is_out_of_memory
from transloom.data.batching import pad
from transloom.model import TransloomForConditionalGeneration
from transloom.search.fast_paths import CACHE_ADVICE, PROBE_STEPS, agree, choose_stepper, probe_sources
from transloom.storage.variant import as_exported, describe_failure

Network = TransloomForConditionalGeneration

WEIGHT_NOISE = 0.05


@contextmanager
def blaming_variant(name: str) -> Iterator[None]:
    """Within this context, an exception from a variant's code becomes one message that says where it came from."""
    try:
        yield
    except Exception as error:  # anyone's code may raise anything
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        raise InputError(f"The variant {name} fails. {describe_failure(error)}") from error


@torch.no_grad()
def check_variant(network: Network) -> None:
    """Refuses a variant that would not translate as it was trained to. It changes no weight and no random state."""
    name = type(network).__name__
    with torch.random.fork_rng(devices=[]), blaming_variant(name):
        model = deepcopy(network).eval()
        # A new part often starts at zero, where it would hide its faults.
        for weight in model.parameters():
            weight.add_(WEIGHT_NOISE * torch.randn_like(weight))
        source = pad(probe_sources(model), model.config.pad_token_id)
        for check in (_check_loss, _check_padding, _check_causality, _check_cache, _check_export):
            if fault := check(model, source):
                raise InputError(f"The variant {name} {fault}")
        choose_stepper(model)  # this checks beam search


def _logprobs(model: Network, source: Tensor, decoder_input: Tensor) -> Tensor:
    """Returns the log-probabilities of one uncached pass, (batch, target, vocab_size)."""
    source_mask = source != model.config.pad_token_id
    output = model(input_ids=source, attention_mask=source_mask, decoder_input_ids=decoder_input, use_cache=False)
    return output.logits.log_softmax(dim=-1)


# Each check returns the fault that it has found, or None. Where it needs a target, it takes the source for one.


def _check_loss(model: Network, source: Tensor) -> str | None:
    labels = source[:1]
    output = model.train()(input_ids=labels, labels=labels)
    model.eval()
    decoder_input = F.pad(labels[:, :-1], (1, 0), value=model.config.decoder_start_token_id)
    has_our_shift = torch.equal(model.prepare_decoder_input_ids_from_labels(labels), decoder_input)
    if has_our_shift and agree(output.loss, F.cross_entropy(output.logits[0], labels[0])):
        return None
    return (
        "makes its own loss from `labels`, which training would never see: it takes only the logits. For another "
        "loss, override `training_step` of TranslationModule."
    )


def _check_padding(model: Network, source: Tensor) -> str | None:
    if not agree(_logprobs(model, source, source), _logprobs(model, source, source)):
        return "gives another result each time, even in eval mode. Draw random numbers only if `self.training`."
    unpadded = source[1][source[1] != model.config.pad_token_id][None]
    target = source[:1]
    if agree(_logprobs(model, unpadded, target), _logprobs(model, source, target.expand_as(source))[1:2]):
        return None
    return (
        "computes something else for a sentence in a padded batch than for the sentence alone. A layer that mixes "
        "tokens must apply its `mask`."
    )


def _check_causality(model: Network, source: Tensor) -> str | None:
    target, half = source[:1], source.size(1) // 2
    if agree(_logprobs(model, target, target[:, :half]), _logprobs(model, target, target)[:, :half]):
        return None
    return (
        "lets a target token see later ones, so cached and uncached decoding disagree, and training would learn to "
        "copy the answer. A decoder layer that mixes tokens must apply its `mask`."
    )


def _check_cache(model: Network, source: Tensor) -> str | None:
    config = model.config
    model.generation_config = GenerationConfig(
        decoder_start_token_id=config.decoder_start_token_id, pad_token_id=config.pad_token_id
    )
    generated = model.generate(
        input_ids=source,
        attention_mask=source != config.pad_token_id,
        do_sample=True,  # greedy search with random weights would repeat one token
        max_new_tokens=PROBE_STEPS,
        output_logits=True,
        return_dict_in_generate=True,
    )
    cached = torch.stack(generated.logits, dim=1).log_softmax(dim=-1)
    if agree(cached, _logprobs(model, source, generated.sequences[:, :-1])):
        return None
    return f"gives other probabilities in cached decoding than in uncached decoding. {CACHE_ADVICE}"


def _check_export(model: Network, source: Tensor) -> str | None:
    exported = as_exported(model)
    with tempfile.TemporaryDirectory() as folder, _new_memory_as_nan():
        exported.save_pretrained(folder)
        loaded = type(exported).from_pretrained(folder, disable_mmap=True)
        if agree(_logprobs(loaded, source, source), _logprobs(model, source, source)):
            return None
    return (
        "computes something else once it is saved and loaded. transformers restores only parameters and persistent "
        "buffers, so drop any `persistent=False`, or compute that tensor in `forward`. If you have edited the file "
        "since Python imported it, restart Python."
    )


@contextmanager
def _new_memory_as_nan() -> Iterator[None]:
    """Makes a tensor that nothing fills hold NaN. Otherwise it might by chance get memory with the right values."""
    was_on, warned_only = (
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
    )
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=warned_only)
