"""Whether a model may take the fast paths, which were written for the standard one.

`CachedStepper` and the fused loss skip the model's `forward`, and use the output projection's weight directly.
`CachedStepper` also puts a sentence's beams side by side, where a layer would expect successive tokens. A variant that
either would get wrong takes a plainer path. `NumpyStepper` writes the decoder's layers again, so it is compared with
them before it is used.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn

from transloom.common.errors import InputError
from transloom.model import TransloomForConditionalGeneration

from .beam_search import Stepper
from .cached_stepper import CachedStepper
from .forward_stepper import ForwardStepper
from .numpy_stepper import NumpyStepper

# A probe is a search in which tokens and parents are drawn at random.
PROBE_SOURCE_LENGTHS, PROBE_STEPS, PROBE_BEAMS = (24, 5, 11), 24, 3
MAX_NUMPY_PARAMETERS = 15_000_000  # in a larger model the arithmetic outweighs the calls
TOLERANCE = 1e-3  # between two log-probabilities

CACHE_ADVICE = (
    "A decoder layer gets only the newest tokens, so it must take their places from `positions`, and earlier tokens "
    "from `cache`. And since the source is encoded only once, a change to that belongs in `encoder`, not in `forward`."
)


def has_standard_output(model: TransloomForConditionalGeneration) -> bool:
    """Whether the model's logits are just a linear layer, `output_projection`, on its decoder's output."""
    projection = model.output_projection
    # The name is compared, because a model folder's own copy of our class is as good as the installed one.
    forward_name = getattr(model.forward, "__qualname__", None)
    has_our_forward = forward_name == TransloomForConditionalGeneration.forward.__qualname__
    has_hooks = any(module._forward_hooks or module._forward_pre_hooks for module in (model, projection))
    return has_our_forward and not has_hooks and type(projection) is nn.Linear


def has_standard_layers(model: TransloomForConditionalGeneration) -> bool:
    """Whether the model is made of our layers and torch's alone."""
    return all(type(module).__module__.startswith(("transloom.model.", "torch.nn.")) for module in model.modules())


def choose_stepper(model: TransloomForConditionalGeneration) -> Callable[[int], Stepper]:
    """Returns a function from a beam size to the fastest stepper that computes what the model's `forward` does."""
    if has_standard_layers(model) and has_standard_output(model):
        return partial(CachedStepper, model)

    exact = deepcopy(model).cpu().float().eval()  # so that rounding cannot pass for a fault
    if has_standard_output(model):
        with suppress(RuntimeError, ValueError, TypeError, AttributeError, IndexError):  # all say that it does not fit
            if agree(*_probe(exact, CachedStepper(exact, PROBE_BEAMS))):
                return partial(CachedStepper, model)
    if agree(*_probe(exact, ForwardStepper(exact))):
        return lambda beam_size: ForwardStepper(model)
    raise InputError(
        f"{type(model).__name__} gives other probabilities in a beam search than in one pass over the same tokens, so "
        f"it would not translate as it was trained to. {CACHE_ADVICE}"
    )


@torch.inference_mode()
def suits_numpy(model: TransloomForConditionalGeneration) -> bool:
    """Whether `NumpyStepper` is the faster for a few sentences, and is right. It would not see an edit to `model/`."""
    is_small = model.num_parameters() <= MAX_NUMPY_PARAMETERS
    is_plain = model.device.type == "cpu" and model.dtype == torch.float32 and model.config.activation == "relu"
    if not (is_small and is_plain and has_standard_layers(model) and has_standard_output(model)):
        return False
    source, tokens = probe_sources(model)[1:]
    steppers: list[Stepper] = [NumpyStepper(model), CachedStepper(model, beam_size=1)]
    for stepper in steppers:
        stepper.start([source])
    for token in tokens[:3]:
        if not agree(*(stepper.step(torch.tensor([[token]])) for stepper in steppers)):
            return False
        for stepper in steppers:
            stepper.reorder(torch.tensor([0]), torch.tensor([[0]]))
    return True


def agree(first: Tensor, second: Tensor) -> bool:
    """Whether two ways to compute some log-probabilities differ only by rounding."""
    return torch.allclose(first, second, atol=TOLERANCE, rtol=1e-5)


def probe_sources(model: TransloomForConditionalGeneration) -> list[list[int]]:
    """Returns a few sources of random tokens, which differ in length."""
    generator = torch.Generator().manual_seed(0)
    return [random_ids(model, (length,), generator).tolist() for length in PROBE_SOURCE_LENGTHS]


def random_ids(model: TransloomForConditionalGeneration, shape: Sequence[int], generator: torch.Generator) -> Tensor:
    """Returns token ids that fit either side. None is padding, start or end, which lie at the vocabulary's two ends."""
    config = model.config
    size = min(config.vocab_size, config.source_vocab_size or config.vocab_size)
    return torch.randint(3, size - 1, shape, generator=generator)


@torch.no_grad()
@torch.autocast("cpu", enabled=False)
def _probe(model: TransloomForConditionalGeneration, stepper: Stepper) -> tuple[Tensor, Tensor]:
    """Returns the log-probabilities along some beams, as the stepper gives them, and as one uncached pass does."""
    generator = torch.Generator().manual_seed(0)
    sources = probe_sources(model)
    sentences = torch.arange(len(sources))

    stepper.start(sources)
    prefixes = torch.full((len(sources), 1, 1), model.config.decoder_start_token_id)  # (sentences, beams, length)
    stepped = stepper.step(prefixes[:, :, -1])[:, :, None].clone()  # (sentences, beams, length, vocab_size)
    for _ in range(PROBE_STEPS):
        parents = torch.randint(prefixes.size(1), (len(sources), PROBE_BEAMS), generator=generator)
        tokens = random_ids(model, parents.shape, generator)
        stepper.reorder(sentences, parents)
        prefixes = torch.cat([prefixes[sentences[:, None], parents], tokens[:, :, None]], dim=2)
        stepped = torch.cat([stepped[sentences[:, None], parents], stepper.step(tokens)[:, :, None]], dim=2)

    logits = [
        model(input_ids=torch.tensor([source] * PROBE_BEAMS), decoder_input_ids=beams, use_cache=False).logits
        for source, beams in zip(sources, prefixes, strict=True)
    ]
    return stepped, torch.stack(logits).log_softmax(dim=-1)
