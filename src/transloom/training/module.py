"""The LightningModule: one step of learning, and how well the model translates."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from transloom.data.batching import Batch
from transloom.data.padding import group_by_length, pad, real_places
from transloom.data.tokens import PAD_ID, encode
from transloom.evaluation.metric import TranslationMetric
from transloom.model import TransloomForConditionalGeneration
from transloom.text.languages import language_code
from transloom.translation.translator import translate_test_set, translator_for

from .datamodule import HeldOutPair
from .loss import summed_loss
from .optimizer import MuonAdamW
from .settings import ModelSettings

HELD_OUT_LOSS_TOKENS = 4096


@dataclass
class Assessment:
    scores: dict[str, Any]  # loss, and what `TranslationMetric` gives
    pairs: list[HeldOutPair]
    translations: list[str]


class TranslationModule(LightningModule):
    """The model, and how it learns."""

    # Set before the trainer starts: they depend on the corpus, or come from a checkpoint.
    network: TransloomForConditionalGeneration
    tokenizer: PreTrainedTokenizerFast
    assessment: Assessment  # the latest

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings = ModelSettings(**settings)
        self.seed = 0
        self._results: list[tuple[float, int, list[tuple[HeldOutPair, str]]]] = []

    def configure_optimizers(self) -> MuonAdamW:
        settings, bf16 = self.settings, self.trainer.precision == "bf16-mixed"
        muon = settings.optimizer == "muon"
        return MuonAdamW(self.network, settings.learning_rate, settings.weight_decay, muon, bf16)

    def training_step(self, batch: Batch, batch_index: int) -> dict[str, Tensor]:
        self._seed_dropout(batch_index)
        predicted = self._predict(batch["source"], batch["decoder_input"], batch["target"], batch["real"])
        loss = summed_loss(*predicted, self.settings.label_smoothing, batch["consistency"])
        # Lightning takes the mean over accumulation steps and processes. This makes it the mean over tokens.
        shares = self.trainer.accumulate_grad_batches * self.trainer.world_size
        return {"loss": loss * (shares / batch["update_tokens"]), "summed_loss": loss.detach()}

    def _predict(self, source: Tensor, shifted: Tensor, target: Tensor, real: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The decoder's output at the `real` places, the matrix that turns it into logits, and the right tokens."""
        network, source_mask = self.network, source != PAD_ID
        memory = network.encoder(source, source_mask).last_hidden_state
        hidden = network.decoder(shifted, memory, source_mask).last_hidden_state
        hidden, target = hidden.flatten(0, 1).index_select(0, real), target.flatten().index_select(0, real)
        return hidden, network.output_projection.weight, target

    def _seed_dropout(self, batch_index: int) -> None:
        """Masks depend on the batch's place in the run alone, so a checkpoint needs no random state."""
        place = [self.seed, self.current_epoch, batch_index, self.global_rank]
        seed = int(np.random.SeedSequence(place).generate_state(1)[0])
        (torch.default_generator if self.device.type == "cpu" else torch).manual_seed(seed)

    def validation_step(self, batch: list[HeldOutPair], batch_index: int = 0) -> None:
        sources = encode(self.tokenizer, [pair.source for pair in batch])
        targets = encode(self.tokenizer, [pair.reference for pair in batch])
        lengths = np.array([max(map(len, pair)) for pair in zip(sources, targets, strict=True)], dtype=int)
        loss = 0.0
        for rows in group_by_length(lengths, HELD_OUT_LOSS_TOKENS):
            source, target = (pad([side[row] for row in rows]).to(self.device) for side in (sources, targets))
            shifted = self.network.prepare_decoder_input_ids_from_labels(target)
            loss += float(summed_loss(*self._predict(source, shifted, target, real_places(target)), smoothing=0.0))
        translated = list(zip(batch, self.predict_step(batch), strict=True))
        self._results.append((loss, sum(map(len, targets)), translated))

    def test_step(self, batch: list[HeldOutPair], batch_index: int = 0) -> None:
        self.validation_step(batch)

    def predict_step(self, batch: list[HeldOutPair], batch_index: int = 0) -> list[str]:
        # In full precision, as the exported model translates.
        with torch.autocast(self.device.type, enabled=False):
            return translate_test_set(translator_for(self.network, self.tokenizer), (pair.source for pair in batch))

    def on_validation_epoch_end(self) -> None:
        self._log_scores("validation")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def assess(self, batches: Iterable[list[HeldOutPair]]) -> Assessment:
        """What Lightning's validation loop does, for the moments when it does not run."""
        self.eval()
        with torch.no_grad():
            for batch in batches:
                self.validation_step(batch)
        return self._conclude()

    def _log_scores(self, split: str) -> None:
        """For callbacks that monitor a score."""
        scores = self._conclude().scores
        self.log_dict({f"{split}/{name}": scores[name] for name in ("loss", "bleu", "chrf")}, logger=False)

    def _conclude(self) -> Assessment:
        """BLEU is no mean of parts, so every process scores all the translations."""
        results, self._results = self._results, []
        if self.trainer.world_size > 1:
            gathered: list[Any] = [None] * self.trainer.world_size
            torch.distributed.all_gather_object(gathered, results)
            results = [result for its_results in gathered for result in its_results]
        losses, tokens, batches = zip(*results, strict=True)
        pairs, translations = map(list, zip(*sorted(item for batch in batches for item in batch), strict=True))
        scores = TranslationMetric(keep_in_memory=True).compute(
            predictions=translations,
            references=[pair.reference for pair in pairs],
            lang=language_code(self.network.config.target_lang),
            tokenize=self.network.config.bleu_tokenize,
        )
        self.assessment = Assessment({"loss": sum(losses) / sum(tokens), **scores}, pairs, translations)
        return self.assessment
