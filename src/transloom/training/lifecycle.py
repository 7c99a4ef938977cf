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
from transloom.data.tokenizer import Vocabulary
from transloom.model import TransloomForConditionalGeneration
from transloom.storage.card import Provenance
from transloom.storage.checkpoints import our_entry, provenance_of, restore_network, upgraded_checkpoint
from transloom.storage.export import refuse_other_than_model
from transloom.storage.hub_folder import write_hub_folder
from transloom.storage.run_folder import TextPairs
from transloom.text.languages import other_direction_warning

from .arguments import current_seed, hyperparameters, model_settings
from .base import Base
from .network import named_class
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
        self.given_settings = self.settings = model_settings(settings)
        self.seed = current_seed()
        self.own_splits: dict[str, TextPairs] = {}  # the held-out splits whose scores belong on the model's card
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
        module.given_settings = module.settings = settings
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
        network.config.vocabulary_hash = vocabulary.fingerprint()
        # The ids come from the model's own vocabulary, and checking them would wait for a GPU at every step.
        network.encoder.embedding.check_ids = network.decoder.embedding.check_ids = False

    @property
    def has_network(self) -> bool:
        return hasattr(self, "network")

    def require_network(self) -> None:
        if not self.has_network:
            raise InputError("This module has no network yet. Train it with trainer.fit, or load a checkpoint.")

    def base(self) -> Base | None:
        """Returns the model that training would go on from: the module's own, or else the one to fine-tune."""
        if self.has_network:
            return Base(self.network, self.vocabulary, run=None, files=[])
        return Base.load(self.settings.init_from, self.trust_remote_code) if self.settings.init_from else None

    def setup(self, stage: str) -> None:
        """Lightning calls this just after the data module's `setup`, which has read the corpus."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if stage != "fit":
            self._warn_of_other_direction(data)
        elif not hasattr(data, "start"):
            raise InputError("TranslationModule trains on TranslationData: trainer.fit(module, datamodule=data).")
        elif data.start:  # otherwise a run has built both the data and the network
            self._start_training(data.start, data)

    def _start_training(self, start: Start, data: Any) -> None:
        self.settings, self.seed = start.model, current_seed()
        self.save_hyperparameters(hyperparameters(self.settings))
        provenance = start.provenance()
        if not self.has_network:
            self._refuse_copies_of_the_process()
            torch.manual_seed(self.seed)
            self._adopt(start.build_network(data.train), data.train.vocabulary, provenance)
        elif not start.keeps_task:
            raise InputError(
                "This module has learned another direction than the data has. Save it, and give a new module its "
                "folder as init_from."
            )
        elif provenance.corpus_hash != self.provenance.corpus_hash:
            self.provenance = replace(provenance, base_model=f"a model of {self.provenance.corpus}")
        self.network.train()  # Lightning would leave it as it is, and so perhaps without dropout
        self.own_splits = data.held_out

    def _refuse_copies_of_the_process(self) -> None:
        """These strategies train in copies of the caller's process, so the caller's module would get no network."""
        if hasattr(self.trainer.strategy.launcher, "get_extra_results"):
            raise InputError(
                "A new TranslationModule cannot train with ddp_spawn or ddp_notebook. In a script, give "
                'strategy="ddp". In a notebook, call transloom.fit, which starts processes of its own.'
            )

    def _warn_of_other_direction(self, data: Any) -> None:
        if self.has_network and hasattr(data, "start"):
            own = [self.network.config.source_lang or "", self.network.config.target_lang or ""]
            if warning := other_direction_warning(own, [data.settings.source_lang, data.settings.target_lang]):
                log.warning("%s", warning)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "transloom" not in checkpoint:  # in a run, `Checkpointer` has written it already
            checkpoint["transloom"] = our_entry(self.network, self.vocabulary, self.provenance, training_done=False)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Builds the network that a checkpoint describes, if there is none yet. Lightning then loads its weights."""
        checkpoint.update(upgraded_checkpoint(checkpoint, "The checkpoint"))
        if not self.has_network:
            network, vocabulary = restore_network(checkpoint, self.trust_remote_code, named_class(self.settings))
            self._adopt(network, vocabulary, provenance_of(checkpoint))
        elif Vocabulary(checkpoint["transloom"]["tokenizer"]).fingerprint() != self.vocabulary.fingerprint():
            raise InputError(
                "The checkpoint has another vocabulary than this module, so it comes from another corpus or other "
                "settings. To go on from its weights, use TranslationModule.load_from_checkpoint."
            )
        if provenance_of(checkpoint).corpus_hash != self.provenance.corpus_hash:
            self.own_splits = {}
        self.provenance = provenance_of(checkpoint)

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Writes the present weights as a model folder, as `fit` does. Of several processes, only the first writes."""
        self.require_network()
        path = Path(folder).expanduser().resolve()
        if self.global_rank == 0:
            refuse_other_than_model(path)
            # Writing adds the pipeline to the config, and a checkpoint should not have that.
            write_hub_folder(deepcopy(self.network).cpu(), self.vocabulary, self.provenance, path)
