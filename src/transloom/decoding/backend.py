"""The half of a translator that sees only token ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from transloom.data.padding import pad
from transloom.data.tokenizer import NEVER_GENERATED
from transloom.model import TransloomForConditionalGeneration

from .beam_search import beam_search


class Backend(Protocol):
    def search(self, sources: Sequence[list[int]], beam_size: int, length_penalty: float) -> list[list[int]]:
        """One batch of sources to their translations."""


@dataclass
class TorchBackend:
    model: TransloomForConditionalGeneration

    def search(self, sources: Sequence[list[int]], beam_size: int, length_penalty: float) -> list[list[int]]:
        limits = [self.model.config.max_translation_length(len(ids)) for ids in sources]
        source = pad(sources).to(self.model.device)
        return beam_search(self.model, source, limits, beam_size, length_penalty, NEVER_GENERATED)
