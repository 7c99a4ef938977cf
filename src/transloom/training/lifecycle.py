"""Where the LightningModule's network comes from, and how it is stored. `module.py` adds how it learns.

A network cannot be built until the corpus has given it a vocabulary. So a module that is made from settings alone gets
one when a Trainer sets it up, or when it loads a checkpoint.
"""

import logging
import os
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from lightning.pytorch import LightningModule

from transloom.common.errors import InputError
from transloom.data.direction import directions_of, nearest_direction
from transloom.data.pairs import TokenizedPairs
from transloom.data.settings import DataSettings
from transloom.data.vocabulary import Vocabulary
from transloom.model import TransloomForConditionalGeneration
from transloom.storage.card import Provenance, public_name
from transloom.storage.checkpoints import has_vocabulary, our_entry, provenance_of, restore_network, upgraded_checkpoint
from transloom.storage.export import refuse_other_than_model
from transloom.storage.hub_folder import write_hub_folder
from transloom.storage.run_folder import HeldOut
from transloom.text.languages import other_direction_warning

from .arguments import current_seed, hyperparameters, model_settings
from .base import Base
from .hardware import keep_few_kernels
from .network import apply_settings, named_class
from .settings import ModelSettings
from .start import Start

log = logging.getLogger(__name__)


class ModuleWithNetwork(LightningModule):
    network: TransloomForConditionalGeneration
    vocabulary: Vocabulary
    provenance: Provenance  # what a model card would say about the present weights

    def __init__(self, trust_remote_code: bool = False, **settings: Any) -> None:
        super().__init__()
        self.trust_remote_code = trust_remote_code
        self._given_settings = self.settings = model_settings(settings)
        self._corpus: object = None  # the one that it was last trained on
        self._is_provisional = False  # whether the network was only for a trial, so that training starts without it
        self.seed = current_seed()
        self.own_splits: dict[str, HeldOut] = {}  # the held-out splits whose scores belong on the model's card
        self.save_hyperparameters(hyperparameters(self.settings))

    @classmethod
    def from_network(
        cls,
        settings: ModelSettings,
        network: TransloomForConditionalGeneration,
        vocabulary: Vocabulary,
        provenance: Provenance,
    ) -> Self:
        """Returns a complete module, as a run builds it. The settings may leave nothing on auto that training needs."""
        module = cls()
        module._given_settings = module.settings = settings
        module.save_hyperparameters(hyperparameters(settings))
        module._adopt(network, vocabulary, provenance)
        return module

    @classmethod
    def load_from_checkpoint(cls, *arguments: Any, **settings: Any) -> Self:
        """Loads a checkpoint as Lightning does. A variant's needs `network=` or `trust_remote_code=True`."""
        # Lightning would take these from the checkpoint, whose author must not decide which code runs.
        withheld: dict[str, Any] = {"network": None, "trust_remote_code": False}
        return super().load_from_checkpoint(*arguments, **withheld | settings)

    def _adopt(
        self, network: TransloomForConditionalGeneration, vocabulary: Vocabulary, provenance: Provenance
    ) -> None:
        self.network, self.vocabulary, self.provenance = network.train(), vocabulary, provenance
        self._weight_names = set(network.state_dict())
        network.config.vocabulary_hash = vocabulary.fingerprint()
        # The ids come from the model's own vocabulary, and checking them would wait for a GPU at every step.
        network.encoder.embedding.check_ids = network.decoder.embedding.check_ids = False

    @property
    def has_network(self) -> bool:
        return hasattr(self, "network")

    def require_network(self) -> None:
        if not self.has_network:
            raise InputError("This module has no network yet. Train it with trainer.fit, or load a checkpoint.")

    def starting_point(self, data: DataSettings) -> tuple[ModelSettings, Base | None]:
        """Returns the settings to train with on this data, and the model to go on from: its own, or `init_from`."""
        if self._is_provisional:
            del self.network
            self._is_provisional = False
        # On the same corpus, what was chosen stays. For another, auto chooses again, and so tunes gently.
        is_same_corpus = self.has_network and data.corpus == self._corpus
        settings = self.settings if is_same_corpus else self._given_settings
        # Lightning's Tuner, for one, gives its result by changing a hyperparameter.
        known = hyperparameters(self.settings)
        edits = {name: value for name, value in self.hparams.items() if known.get(name, value) != value}
        self._given_settings = replace(self._given_settings, **edits)
        settings = replace(settings, **edits)
        if self.has_network:
            return settings, Base(
                self.network, self.vocabulary, run=None, files=[], license=self.provenance.base_license
            )
        return settings, self._base_to_fine_tune()

    def _base_to_fine_tune(self) -> Base | None:
        return Base.load(self.settings.init_from, self.trust_remote_code) if self.settings.init_from else None

    def start_training(self, start: Start, pairs: TokenizedPairs) -> None:
        """Builds the network. The data module calls this, since callbacks need it before our own `setup` is called."""
        self.settings, self.seed, self._corpus = start.model, current_seed(), start.data.corpus
        self.save_hyperparameters(hyperparameters(self.settings))
        provenance = start.provenance()
        if not self.has_network:
            self._refuse_copies_of_the_process()
            torch.manual_seed(self.seed)
            self._adopt(start.build_network(pairs), pairs.vocabulary, provenance)
            self._is_provisional = bool(self.trainer.fast_dev_run)  # type: ignore[attr-defined]
        elif not start.keeps_task or self._has_other_target(pairs):
            raise InputError(
                "This module has learned another direction than the data has. Save it, and give a new module its "
                "folder as init_from."
            )
        else:
            apply_settings(self.network, self.settings)
            if provenance.corpus_hash != self.provenance.corpus_hash:
                self.provenance = replace(provenance, base_model=f"a model of {self.provenance.corpus}")
        self.network.train()  # Lightning would leave it as it is, and so perhaps without dropout
        self.own_splits = start.held_out()

    def _has_other_target(self, pairs: TokenizedPairs) -> bool:
        """Whether the pairs have another of a published model's tags than the one that this module was tuned for."""
        return not self.network.config.directions and pairs.vocabulary.language_tag != self.vocabulary.language_tag

    def _refuse_copies_of_the_process(self) -> None:
        """ddp_spawn and ddp_notebook train in copies of the caller's process, so its module would get no network."""
        if hasattr(self.trainer.strategy.launcher, "get_extra_results"):  # only their launcher has this method
            raise InputError(
                "A new TranslationModule cannot train with ddp_spawn or ddp_notebook. In a script, give "
                'strategy="ddp". In a notebook, call transloom.fit, which starts processes of its own.'
            )

    def setup(self, stage: str) -> None:
        """Lightning calls this after the data module's `setup`, which has read the corpus."""
        keep_few_kernels()
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if stage == "fit":
            if not _is_translation_data(data):
                raise InputError("TranslationModule trains on TranslationData: trainer.fit(module, datamodule=data).")
            if self.settings.freeze_embeddings:
                self._freeze_embeddings()
            return
        if not self.has_network and (base := self._base_to_fine_tune()):  # to score it before any training
            name = public_name(str(self.settings.init_from))
            network, vocabulary = base.network, base.vocabulary
            if _is_translation_data(data) and len(data.settings.directions) == 1 and not network.config.directions:
                network.config, vocabulary = nearest_direction(network.config, vocabulary, *data.settings.directions[0])
            self._adopt(network, vocabulary, Provenance("", "", {}, base_model=name, base_license=base.license))
            apply_settings(self.network, self.settings)
            self._is_provisional = True
        self._warn_of_other_direction(data)

    def _freeze_embeddings(self) -> None:
        """The rows of tokens that a small corpus lacks would only be pushed down, so the model would forget them."""
        for layer in (self.network.encoder.embedding, self.network.decoder.embedding, self.network.output_projection):
            layer.requires_grad_(False)

    def on_after_backward(self) -> None:
        """Marian starts from the padding's row, which is all zeros. It must stay so: other engines assume it."""
        gradient = self.network.decoder.embedding.weight.grad
        if gradient is not None and self.vocabulary.start_id == self.vocabulary.pad_id:
            gradient[self.vocabulary.pad_id] = 0

    def on_fit_start(self) -> None:
        if self.trainer.checkpoint_callbacks:
            self._refuse_rebuilt_network()  # now, and not at the first checkpoint

    def _refuse_rebuilt_network(self) -> None:
        """A stored network is built again from its class and its config, which know nothing of later changes."""
        if self.network.state_dict().keys() != self._weight_names:
            raise InputError(
                "Layers of this module's network were added, removed or wrapped, so it could not be loaded once it is "
                "saved. Make the change in a subclass of the model, and give that as `network`. Or turn checkpoints "
                "off, and undo the change before you save, as by merging LoRA's adapters."
            )

    def _warn_of_other_direction(self, data: Any) -> None:
        if self.has_network and _is_translation_data(data) and not self.network.config.directions:
            [own] = directions_of(self.network.config)
            for direction in data.settings.directions:
                if warning := other_direction_warning(own, direction):
                    log.warning("%s", warning)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "transloom" not in checkpoint:  # in a run, `Checkpointer` has written it already
            checkpoint["transloom"] = our_entry(self.network, self.vocabulary, self.provenance, training_done=False)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Builds the network that a checkpoint describes, if there is none yet. Lightning then loads its weights."""
        checkpoint.update(upgraded_checkpoint(checkpoint, "The checkpoint"))
        if not self.has_network:
            network, vocabulary = restore_network(checkpoint, self.trust_remote_code, named_class(self.settings))
            apply_settings(network, self.settings)
            self._adopt(network, vocabulary, provenance_of(checkpoint))
        elif not has_vocabulary(checkpoint, self.vocabulary):
            raise InputError(
                "The checkpoint has another vocabulary than this module, so it comes from another corpus or other "
                "settings. To go on from its weights, use TranslationModule.load_from_checkpoint."
            )
        if provenance_of(checkpoint).corpus_hash != self.provenance.corpus_hash:
            self.own_splits = {}
        self.provenance, self._is_provisional = provenance_of(checkpoint), False

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Writes the present weights as a model folder, as `fit` does. Of several processes, only the first writes."""
        self.require_network()
        self._refuse_rebuilt_network()
        path = Path(folder).expanduser().resolve()
        if self.global_rank == 0:
            refuse_other_than_model(path)
            # Writing adds the pipeline to the config, and a checkpoint should not have that.
            write_hub_folder(deepcopy(self.network).cpu(), self.vocabulary, self.provenance, path)


def _is_translation_data(data: Any) -> bool:
    """`TranslationData` imports this file, so it is known here by an attribute and not by its class."""
    return hasattr(data, "held_out")
