"""The LightningModule: one step of learning, and how well the model translates pairs that it has not learned from."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback
from torch import Tensor
from torch.optim import Optimizer

from transloom.common.errors import InputError
from transloom.data.batching import Batch, pad, unpadded_indices
from transloom.data.direction import nearest_direction
from transloom.data.grouping import group_by_length
from transloom.evaluation.scores import scores_to_log
from transloom.search.backend import MAX_LOGITS, pair_lengths
from transloom.search.fast_paths import has_standard_output
from transloom.storage.loading import LoadedModel
from transloom.text.languages import Direction
from transloom.translation.translator import Translator, translate_test_set

from .assessment import Assessment, BatchResult, HeldOutPair
from .budget import Clock, ValidateAtTheEnd, budget_of_trainer, run_progress
from .fused_loss import fused_loss
from .lifecycle import ModuleWithNetwork
from .loss import label_smoothed_loss, plain_loss
from .monitor import Monitor
from .optimizer import MuonAdamW
from .packed import can_pack, packed_hidden_states, packing_agrees
from .schedule import learning_rate

HELD_OUT_BATCH_TOKENS = 2048
SANITY_CHECK_PAIRS = 8  # an untrained model writes to the length limit, so a whole batch would take long


class TranslationModule(ModuleWithNetwork):
    """Trains a network, and scores it with its loss and with BLEU. Its base class builds and stores the network.

    Args:
        settings: The `--model.NAME` flags of `fit`, such as `d_model=256`. `ModelSettings` explains them.
            With `trust_remote_code=True`, `init_from` or a checkpoint may run the code of a variant that it holds.

    Attributes:
        network: The Transformer. It is there once a Trainer has set the module up, or a checkpoint has been loaded.
        assessment: The scores and the translations of the latest validation or test.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.assessment = Assessment()
        self._batch_results: list[BatchResult] = []

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        self._seed_dropout(batch_index)
        inputs = batch["source"], batch["decoder_input"], batch["token_indices"]
        targets = batch["target"].flatten().index_select(0, batch["token_indices"])
        smoothing, consistency = self.settings.label_smoothing, batch["consistency"]
        if has_standard_output(self.network):
            # The fused loss applies the output projection itself, so the logits are never all in memory at once.
            hidden, output = self._hidden_states(*inputs), self.network.output_projection
            summed_loss = fused_loss(hidden, output.weight, targets, smoothing, consistency, output.bias)
        else:
            summed_loss = plain_loss(self._logits(*inputs), targets, smoothing, consistency)
        # Every token of an update should count alike. Lightning will take the mean over the accumulation steps and
        # the processes, so that mean is undone here, and the mean over the update's tokens is taken instead.
        shares = self.trainer.accumulate_grad_batches * self.trainer.world_size
        return summed_loss * (shares / batch["update_tokens"])

    def _logits(self, source: Tensor, decoder_input: Tensor, token_indices: Tensor) -> Tensor:
        """Returns the logits for the target's tokens, without the padding: (tokens, vocab_size)."""
        mask = source != self.vocabulary.pad_id
        output = self.network(input_ids=source, attention_mask=mask, decoder_input_ids=decoder_input, use_cache=False)
        return output.logits.flatten(0, 1).index_select(0, token_indices)

    def _hidden_states(self, source: Tensor, decoder_input: Tensor, token_indices: Tensor) -> Tensor:
        """Returns the decoder's output for the target's tokens, without the padding: (tokens, d_model)."""
        if can_pack(self.network) and self._packing_agrees:
            return packed_hidden_states(self.network, source, decoder_input, token_indices)
        source_mask = source != self.vocabulary.pad_id
        memory = self.network.encoder(source, source_mask).last_hidden_state
        hidden = self.network.decoder(decoder_input, memory, source_mask).last_hidden_state
        return hidden.flatten(0, 1).index_select(0, token_indices)

    @cached_property
    def _packing_agrees(self) -> bool:
        return packing_agrees(self.network)

    def _seed_dropout(self, batch_index: int) -> None:
        """Makes dropout masks depend only on the batch's place in the run, so a checkpoint needs no random state."""
        entropy = [self.seed, self.current_epoch, batch_index, self.global_rank]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        # `torch.manual_seed` would also seed the kinds of device that are not there, and record a stack trace for each.
        torch.default_generator.manual_seed(seed)
        if self.device.type != "cpu":
            torch.get_device_module(self.device).manual_seed(seed)

    def configure_optimizers(self) -> Optimizer:
        return MuonAdamW(
            self.network,
            self.settings.learning_rate,
            self.settings.weight_decay,
            muon=self.settings.optimizer == "muon",
            bf16=self.trainer.precision == "bf16-mixed",
        )

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        """Sets the learning rate of the coming update, unless a subclass has an optimizer or scheduler of its own."""
        self.provenance.steps += 1
        self.provenance.scores = {}  # they were those of the weights before this update
        if not isinstance(optimizer, MuonAdamW) or self.trainer.lr_scheduler_configs:
            return
        # The progress is that at the middle of the step, so that neither the first step nor the last has a rate of 0.
        progress = run_progress(self.trainer, self.global_step + 0.5)
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(self.settings, self.global_step + 1, progress)

    def configure_callbacks(self) -> Sequence[Callback]:
        """Returns the callbacks that any Trainer needs, as far as it lacks them."""
        needed: list[Callback] = [Monitor(), ValidateAtTheEnd()]
        if seconds := budget_of_trainer(self.trainer).seconds:
            needed.append(Clock(seconds, paces_schedule=True))
        present = {type(callback) for callback in self.trainer.callbacks}  # type: ignore[attr-defined]
        return [callback for callback in needed if type(callback) not in present]

    def predict_step(self, batch: Sequence[HeldOutPair | str], batch_index: int = 0) -> list[str]:
        """Translates pairs' sources, or plain sentences, as the exported model would, so in full precision."""
        self.require_network()
        if not isinstance(batch, list | tuple) or not all(isinstance(item, str | HeldOutPair) for item in batch):
            raise InputError("To translate, give the Trainer TranslationData, or a DataLoader of plain sentences.")
        directions = [item.direction if isinstance(item, HeldOutPair) else None for item in batch]
        sources = [item.source if isinstance(item, HeldOutPair) else item for item in batch]
        translations: dict[int, str] = {}
        for direction in dict.fromkeys(directions):
            indices = [index for index, own in enumerate(directions) if own == direction]
            translator = Translator(self.model_for(direction))
            with torch.autocast(self.device.type, enabled=False):
                texts = translate_test_set(translator, [sources[index] for index in indices])
            translations.update(zip(indices, texts, strict=True))
        return [translations[index] for index in range(len(batch))]

    def model_for(self, direction: Direction | None) -> LoadedModel:
        """Returns the network, with its present weights, as a model that translates in this direction."""
        model = LoadedModel.from_network(self.network, self.vocabulary)
        return model.turned_to(nearest_direction(model.config, model.vocabulary, *(direction or (None, None))))

    def validation_step(self, batch: list[HeldOutPair], batch_index: int = 0) -> None:
        if not all(isinstance(pair, HeldOutPair) for pair in batch):
            raise InputError("To score pairs, give the Trainer TranslationData(validation=pairs, test=pairs, ...).")
        if self.trainer.sanity_checking or self.trainer.fast_dev_run:  # type: ignore[attr-defined]
            batch = batch[:SANITY_CHECK_PAIRS]
        for direction in dict.fromkeys(pair.direction for pair in batch):
            self._batch_results.append(self._result_of([pair for pair in batch if pair.direction == direction]))

    def _result_of(self, pairs: list[HeldOutPair]) -> BatchResult:
        """Translates some pairs of one direction, and measures their loss."""
        direction = pairs[0].direction
        translations = dict(zip(pairs, self.predict_step(pairs), strict=True))
        vocabulary = self.model_for(direction).vocabulary
        sources = vocabulary.encode([pair.source for pair in pairs])
        targets = vocabulary.encode([pair.reference for pair in pairs], "target")
        summed_loss, max_tokens = 0.0, min(HELD_OUT_BATCH_TOKENS, MAX_LOGITS // len(vocabulary))
        for rows in group_by_length(np.array(pair_lengths(sources, targets), dtype=int), max_tokens):
            summed_loss += self._cross_entropy([sources[row] for row in rows], [targets[row] for row in rows])
        return BatchResult(direction, summed_loss, sum(map(len, targets)), translations)

    def _cross_entropy(self, sources: list[list[int]], targets: list[list[int]]) -> float:
        """Returns the loss of some pairs without label smoothing, summed over their target tokens."""
        pad_id = self.vocabulary.pad_id
        source, target = pad(sources, pad_id).to(self.device), pad(targets, pad_id).to(self.device)
        token_indices = unpadded_indices(target, pad_id)
        logits = self._logits(source, self.network.prepare_decoder_input_ids_from_labels(target), token_indices)
        return float(label_smoothed_loss(logits, target.flatten()[token_indices], smoothing=0.0))

    def test_step(self, batch: list[HeldOutPair], batch_index: int = 0) -> None:
        self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("validation")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _log_scores(self, split: str) -> None:
        """Scores the split, for the loggers, for callbacks such as `EarlyStopping`, and for the model's card."""
        assessment = self._score_batches()
        for name, score in scores_to_log(split, assessment.scores).items():
            # Every process has the score of the whole split, so there is nothing for Lightning to synchronise.
            self.log(name, score, prog_bar=name == f"{split}/bleu")
        own_sources = [source for pairs in self.own_splits.get(split, {}).values() for source in pairs.sources]
        if own_sources == [pair.source for pair in assessment.pairs]:
            self.provenance.scores[split] = assessment.scores

    def assess(self, batches: Iterable[list[HeldOutPair]]) -> Assessment:
        """Runs a validation outside Lightning's loop, before training starts or after it ends."""
        self.eval()
        with torch.no_grad():
            for batch in batches:
                self.validation_step(batch)
        self.train()
        return self._score_batches()

    def _score_batches(self) -> Assessment:
        """Scores all the batches since the last call."""
        results, self._batch_results = self._batch_results, []
        self.assessment = Assessment.of_batches(results, self.network.config, self.trainer.world_size)
        return self.assessment
