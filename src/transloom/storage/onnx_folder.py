"""The onnx format: a folder for transformers.js, Optimum and ONNX Runtime, which need neither torch nor our code."""

import json
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import ModelCard
from torch import Tensor

from transloom.common.atomic import filled_atomically
from transloom.common.errors import import_extra
from transloom.data.marian_vocabulary import MarianVocabulary
from transloom.data.vocabulary import Vocabulary
from transloom.model import TransloomForConditionalGeneration

from .card import History, model_card
from .probe import refuse_if_unequal
from .run_folder import write_json
from .vocabularies import write_vocabulary

ENCODER_FILE, DECODER_FILE = "onnx/encoder_model{}.onnx", "onnx/decoder_model_merged{}.onnx"
INT8_SUFFIX = "_quantized"  # transformers.js calls that type "q8"


def write_onnx_folder(
    model: TransloomForConditionalGeneration,
    vocabulary: Vocabulary,
    history: History,
    folder: Path,
    int8: bool = False,
    add_site: Callable[[Path], None] | None = None,
) -> None:
    """Writes a model as two graphs, with its tokenizer and its card. `add_site` then adds its files to the draft."""
    runtime = import_extra("onnxruntime", "onnx")
    import_extra("onnx", "onnx")
    from .onnx_graphs import decoder_graph, encoder_graph

    encoder, decoder = (graph(model, int8).SerializeToString() for graph in (encoder_graph, decoder_graph))
    sessions = [runtime.InferenceSession(graph, providers=["CPUExecutionProvider"]) for graph in (encoder, decoder)]
    refuse_if_unequal(
        _rounded_to_int8(model) if int8 else model, partial(_target_logprobs, model.config, *sessions), "onnx"
    )

    with filled_atomically(folder) as draft:
        (draft / "onnx").mkdir()
        for name, content in [(ENCODER_FILE, encoder), (DECODER_FILE, decoder)]:
            (draft / name.format(INT8_SUFFIX if int8 else "")).write_bytes(content)
        write_json(draft / "config.json", _marian_config(model.config, int8))
        model.generation_config.save_pretrained(draft)
        write_vocabulary(vocabulary, draft)
        if isinstance(vocabulary, MarianVocabulary):
            (draft / "tokenizer.json").write_text(json.dumps(vocabulary.as_unigram_tokenizer()), encoding="utf-8")
        card = ModelCard(model_card(model, vocabulary, history, "onnx"))
        card.data["sdk"] = "static"  # so that the folder also works as a Space
        (draft / "README.md").write_text(card.content, encoding="utf-8")
        if add_site:
            add_site(draft)


def _marian_config(config: Any, int8: bool) -> dict[str, Any]:
    """Returns a config that calls the model a Marian model. Loaders refuse our own type, and read only these sizes."""
    same = (
        "vocab_size",
        "d_model",
        "encoder_layers",
        "decoder_layers",
        "pad_token_id",
        "eos_token_id",
        "decoder_start_token_id",
    )
    return {name: getattr(config, name) for name in same} | {
        "model_type": "marian",
        "architectures": ["MarianMTModel"],
        "is_encoder_decoder": True,
        "encoder_attention_heads": config.num_heads,
        "decoder_attention_heads": config.num_heads,
        "forced_eos_token_id": None,
        "transformers.js_config": {"dtype": "q8" if int8 else "fp32"},
        "transloom_format": "onnx",
    }


@torch.no_grad()
def _rounded_to_int8(model: TransloomForConditionalGeneration) -> TransloomForConditionalGeneration:
    """Returns a copy with the weights that 8 bits can hold, which the quantized graphs must match exactly."""
    from .onnx_graphs import in_eight_bits

    rounded = deepcopy(model)
    for weight in rounded.parameters():
        if weight.ndim == 2:
            weight.copy_(torch.mul(*in_eight_bits(weight)))
    return rounded


def _target_logprobs(config: Any, encoder: Any, decoder: Any, source: Tensor, target: Tensor) -> Tensor:
    """Returns the log-probability that the graphs give each target token, step by step, and so through the cache."""
    ids, mask = source[None].numpy(), np.ones((1, len(source)), np.int64)
    [memory] = encoder.run(None, {"input_ids": ids, "attention_mask": mask})
    names = [value.name.replace("present", "past_key_values") for value in decoder.get_outputs()[1:]]
    cache = [np.zeros((1, config.num_heads, 0, config.d_model // config.num_heads), np.float32) for _ in names]
    logprobs = []
    for step, token in enumerate([config.decoder_start_token_id, *target[:-1].tolist()]):
        inputs = {"input_ids": np.array([[token]], np.int64), "use_cache_branch": np.array([step > 0])}
        inputs |= {"encoder_hidden_states": memory, "encoder_attention_mask": mask}
        logits, *cache = decoder.run(None, inputs | dict(zip(names, cache, strict=True)))
        logprobs.append(torch.tensor(logits[0, -1]).log_softmax(dim=-1)[target[step]])
    return torch.stack(logprobs)
