"""The LightningModule: one step of learning, and how well the model translates pairs that it has not learned from."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.optim import Optimizer

from transloom.data.batching import Batch, group_by_length, pad, unpadded_indices
from transloom.data.tokenizer import Vocabulary
from transloom.evaluation.metric import TranslationMetric
from transloom.model import TransloomForConditionalGeneration
from transloom.search.backend import pair_lengths
from transloom.storage.loading import LoadedModel
from transloom.text.languages import language_code
from transloom.translation.translator import Translator, translate_test_set

from .budget import run_progress
from .datamodule import HeldOutPair
from .fused_loss import fused_loss
from .loss import label_smoothed_loss
from .optimizer import MuonAdamW
from .schedule import learning_rate
from .settings import ModelSettings

HELD_OUT_BATCH_TOKENS = 2048


@dataclass
class Assessment:
    """The result of a validation or a test."""

    scores: dict[str, Any]  # the loss, and what `TranslationMetric` gives
    pairs: list[HeldOutPair]
    translations: list[str]


class _BatchResult(NamedTuple):
    summed_loss: float
    tokens: int
    translations: dict[HeldOutPair, str]


class TranslationModule(LightningModule):
    """Trains a network, and scores it with its loss and with BLEU."""

    def __init__(
        self, settings: ModelSettings, network: TransloomForConditionalGeneration, vocabulary: Vocabulary, seed: int = 0
    ) -> None:
        super().__init__()
        self.settings, self.vocabulary, self.seed = settings, vocabulary, seed
        self.network = network.train()
        # The ids come from the model's own vocabulary, and checking them would wait for a GPU at every step.
        network.encoder.embedding.check_ids = network.decoder.embedding.check_ids = False
        self.assessment = Assessment(scores={}, pairs=[], translations=[])  # the latest
        self._batch_results: list[_BatchResult] = []

    def training_step(self, batch: Batch, batch_index: int) -> dict[str, Tensor]:
        self._seed_dropout(batch_index)
        hidden = self._hidden_states(batch["source"], batch["decoder_input"], batch["token_indices"])
        targets = batch["target"].flatten().index_select(0, batch["token_indices"])
        embedding = self.network.output_projection.weight
        summed_loss = fused_loss(hidden, embedding, targets, self.settings.label_smoothing, batch["consistency"])
        # Every token of an update should count alike. Lightning will take the mean over the accumulation steps and
        # the processes, so that mean is undone here, and the mean over the update's tokens is taken instead.
        shares = self.trainer.accumulate_grad_batches * self.trainer.world_size
        return {"loss": summed_loss * (shares / batch["update_tokens"]), "summed_loss": summed_loss.detach()}

    def _hidden_states(self, source: Tensor, decoder_input: Tensor, token_indices: Tensor) -> Tensor:
        """Returns the decoder's output for the target's tokens, without the padding: (tokens, d_model)."""
        source_mask = source != self.vocabulary.pad_id
        memory = self.network.encoder(source, source_mask).last_hidden_state
        hidden = self.network.decoder(decoder_input, memory, source_mask).last_hidden_state
        return hidden.flatten(0, 1).index_select(0, token_indices)

    def _seed_dropout(self, batch_index: int) -> None:
        """Makes dropout masks depend only on the batch's place in the run, so a checkpoint needs no random state."""
        entropy = [self.seed, self.current_epoch, batch_index, self.global_rank]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        if self.device.type == "cpu":
            torch.default_generator.manual_seed(seed)  # far quicker than seeding every kind of device
        else:
            torch.manual_seed(seed)

    def configure_optimizers(self) -> Optimizer:
        return MuonAdamW(
            self.network,
            self.settings.learning_rate,
            self.settings.weight_decay,
            muon=self.settings.optimizer == "muon",
            bf16=self.trainer.precision == "bf16-mixed",
        )

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        """Sets the learning rate of the coming update."""
        # The progress is that at the middle of the step, so that neither the first step nor the last has a rate of 0.
        progress = run_progress(self.trainer, self.global_step + 0.5)
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(self.settings, self.global_step + 1, progress)

    def predict_step(self, batch: list[HeldOutPair], batch_index: int = 0) -> list[str]:
        """Translates the sources as the exported model would, so in full precision."""
        translator = Translator(LoadedModel.from_network(self.network, self.vocabulary))
        with torch.autocast(self.device.type, enabled=False):
            return translate_test_set(translator, [pair.source for pair in batch])

    def validation_step(self, batch: list[HeldOutPair], batch_index: int = 0) -> None:
        sources = self.vocabulary.encode([pair.source for pair in batch])
        targets = self.vocabulary.encode([pair.reference for pair in batch])
        summed_loss = 0.0
        for rows in group_by_length(np.array(pair_lengths(sources, targets), dtype=int), HELD_OUT_BATCH_TOKENS):
            summed_loss += self._cross_entropy([sources[row] for row in rows], [targets[row] for row in rows])
        translations = dict(zip(batch, self.predict_step(batch), strict=True))
        self._batch_results.append(_BatchResult(summed_loss, sum(map(len, targets)), translations))

    def _cross_entropy(self, sources: list[list[int]], targets: list[list[int]]) -> float:
        """Returns the loss of some pairs without label smoothing, summed over their target tokens."""
        pad_id = self.vocabulary.pad_id
        source, target = pad(sources, pad_id).to(self.device), pad(targets, pad_id).to(self.device)
        token_indices = unpadded_indices(target, pad_id)
        hidden = self._hidden_states(source, self.network.prepare_decoder_input_ids_from_labels(target), token_indices)
        logits = self.network.output_projection(hidden)
        return float(label_smoothed_loss(logits, target.flatten()[token_indices], smoothing=0.0))

    def test_step(self, batch: list[HeldOutPair], batch_index: int = 0) -> None:
        self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("validation")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _log_scores(self, split: str) -> None:
        """Scores the split, and shows the scores to callbacks that monitor one, such as `EarlyStopping`."""
        scores = self._score_batches().scores
        self.log_dict({f"{split}/{name}": scores[name] for name in ("loss", "bleu", "chrf")}, logger=False)

    def assess(self, batches: Iterable[list[HeldOutPair]]) -> Assessment:
        """Runs a validation outside Lightning's loop, before training starts or after it ends."""
        self.eval()
        with torch.no_grad():
            for batch in batches:
                self.validation_step(batch)
        self.train()
        return self._score_batches()

    def _score_batches(self) -> Assessment:
        """Scores all the batches since the last call. BLEU is no mean of parts, so every process scores them all."""
        results, self._batch_results = self._batch_results, []
        if self.trainer.world_size > 1:
            results_by_process: list[Any] = [None] * self.trainer.world_size
            torch.distributed.all_gather_object(results_by_process, results)
            results = list(chain.from_iterable(results_by_process))

        translation_of: dict[HeldOutPair, str] = {}
        for result in results:
            translation_of |= result.translations
        pairs = sorted(translation_of)
        translations = [translation_of[pair] for pair in pairs]
        scores = TranslationMetric(keep_in_memory=True).compute(
            predictions=translations,
            references=[pair.reference for pair in pairs],
            lang=language_code(self.network.config.target_lang),
            tokenize=self.network.config.bleu_tokenize,
        )
        loss = sum(result.summed_loss for result in results) / sum(result.tokens for result in results)
        self.assessment = Assessment({"loss": loss, **scores}, pairs, translations)
        return self.assessment
