"""The ONNX graphs against the model, and a CTranslate2 export's start without torch."""

import sys

import numpy as np
import onnxruntime
import pytest
import torch
from support import process, random_model, transloom, vocabulary_of

from transloom import TransloomConfig
from transloom.common.errors import InputError
from transloom.storage.loading import CONFIG_DEFAULTS
from transloom.storage.onnx_folder import write_onnx_folder
from transloom.storage.onnx_graphs import decoder_graph, encoder_graph


@pytest.mark.parametrize(
    "settings",
    [
        {"norm": "pre", "bias": False},
        {"norm": "post", "activation": "swish", "output_bias": True, "source_vocab_size": 60},
        {"activation": "gelu", "embedding_scale": 2.0},
    ],
)
@torch.no_grad()
def test_the_graphs_compute_the_model_for_a_padded_batch_of_any_length(settings):
    model = random_model(**settings)
    encoder, decoder = (
        onnxruntime.InferenceSession(graph(model, False).SerializeToString())
        for graph in (encoder_graph, decoder_graph)
    )
    source, target = torch.randint(3, 50, (3, 300)), torch.randint(3, 50, (3, 7))
    mask = (torch.arange(300) < torch.tensor([[300], [5], [40]])).long()
    [memory] = encoder.run(None, {"input_ids": source.numpy(), "attention_mask": mask.numpy()})
    names = [value.name.replace("present", "past_key_values") for value in decoder.get_outputs()[1:]]
    cache, logits = [np.ones((3, 4, 1, 4), np.float32)] * len(names), []  # as Optimum starts
    for step, ids in enumerate(target.split([4, 1, 2], dim=1)):
        inputs = {"input_ids": ids.numpy(), "encoder_hidden_states": memory, "encoder_attention_mask": mask.numpy()}
        step_logits, *cache = decoder.run(
            None, inputs | dict(zip(names, cache, strict=True), use_cache_branch=np.array([step > 0]))
        )
        logits.append(step_logits)
    expected = model(input_ids=source, attention_mask=mask, decoder_input_ids=target).logits
    torch.testing.assert_close(torch.tensor(np.concatenate(logits, axis=1)), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("int8", [False, True])
def test_a_model_that_computes_something_else_is_refused(int8, trained, tmp_path):
    vocabulary = vocabulary_of(trained.model)
    model = random_model(vocab_size=len(vocabulary))
    model.encoder.layers[0].feed_forward.activation = torch.tanh
    with pytest.raises(InputError, match="cannot express this model"):
        write_onnx_folder(model, vocabulary, "", tmp_path / "out", int8)


def test_the_defaults_that_stand_in_for_a_config_are_its_own():
    assert {name: getattr(TransloomConfig(), name) for name in CONFIG_DEFAULTS} == CONFIG_DEFAULTS


@pytest.mark.slow
def test_a_ctranslate2_export_needs_neither_torch_nor_transformers(trained, tmp_path):
    transloom("export", trained.model, tmp_path / "fast", "--format", "ctranslate2")
    script = """
import sys
from transloom import Translator
from transloom.cli.main import main
import transloom.cli.models, transloom.serving.app

main(["translate", "fast"])
print(*Translator.from_pretrained("fast").translate(["I love you."]), {"torch", "transformers"} & set(sys.modules))
"""
    assert (
        process(sys.executable, "-c", script, stdin=b"I love you.\n", cwd=tmp_path).out == "我爱你。\n我爱你。 set()\n"
    )
