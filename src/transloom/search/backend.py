"""The half of a translator that sees only token ids."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F

from transloom.data.padding import pad
from transloom.data.tokens import PAD_ID, banned_after
from transloom.model import TransloomForConditionalGeneration

from .beam_search import Step, beam_search
from .policy import Hypothesis
from .sampling import sample

Batch = Sequence[list[int]]


class Backend(Protocol):
    def search(self, sources: Batch, beam_size: int, length_penalty: float) -> list[list[Hypothesis]]:
        """Each source's translations, the best first."""

    def sample(
        self, sources: Batch, seeds: Sequence[Sequence[int]], temperature: float, length_penalty: float
    ) -> list[Hypothesis]:
        """One translation of each source, drawn with its own seed."""

    def rate(self, sources: Batch, targets: Batch) -> list[float]:
        """The mean log-probability of each target's tokens."""


@dataclass
class TorchBackend:
    model: TransloomForConditionalGeneration
    watch: Callable[[Step], None] | None = None
    # Whether two batches may run at once. Not within a training run, whose threads' settings must stay as they are.
    threaded: bool = False

    def search(self, sources: Batch, beam_size: int, length_penalty: float) -> list[list[Hypothesis]]:
        source, limits = pad(sources).to(self.model.device), self._limits(sources)
        return beam_search(self.model, source, limits, beam_size, length_penalty, banned_after(sources), self.watch)

    def sample(
        self, sources: Batch, seeds: Sequence[Sequence[int]], temperature: float, length_penalty: float
    ) -> list[Hypothesis]:
        source, limits = pad(sources).to(self.model.device), self._limits(sources)
        draws = np.stack([np.random.default_rng(seed).random(max(limits), dtype=np.float32) for seed in seeds])
        on_device = torch.from_numpy(draws).to(source.device)
        return sample(self.model, source, limits, on_device, temperature, length_penalty, banned_after(sources))

    @torch.inference_mode()
    def rate(self, sources: Batch, targets: Batch) -> list[float]:
        source, target = (pad(side).to(self.model.device) for side in (sources, targets))
        shifted = self.model.prepare_decoder_input_ids_from_labels(target)
        logits = self.model(source, source != PAD_ID, shifted, use_cache=False).logits
        losses = F.cross_entropy(logits.flatten(0, 1), target.flatten(), ignore_index=PAD_ID, reduction="none")
        return (-losses.view(target.shape).sum(1) / (target != PAD_ID).sum(1)).tolist()

    def _limits(self, sources: Batch) -> list[int]:
        return [self.model.config.max_translation_length(len(ids)) for ids in sources]
