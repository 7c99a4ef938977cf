"""The Transformer of "Attention Is All You Need" (Vaswani et al., 2017). Section numbers refer to that paper.

Read it in this order: config, embeddings, masks, attention, dropout, layers, stacks, transformer. A first reading can
skip cache and saving. All these files are copied into every exported model, so they import only torch, transformers and
each other.
"""

from transformers import AutoConfig, AutoModelForSeq2SeqLM

from .config import TransloomConfig
from .transformer import TransloomForConditionalGeneration

__all__ = ["TransloomConfig", "TransloomForConditionalGeneration"]

# With this package imported, the Auto classes find our classes and need no `trust_remote_code`...
AutoConfig.register(TransloomConfig.model_type, TransloomConfig, exist_ok=True)
AutoModelForSeq2SeqLM.register(TransloomConfig, TransloomForConditionalGeneration, exist_ok=True)
# ...and `save_pretrained` ships the code, for people who do not have the package.
TransloomConfig.register_for_auto_class()
TransloomForConditionalGeneration.register_for_auto_class("AutoModelForSeq2SeqLM")
