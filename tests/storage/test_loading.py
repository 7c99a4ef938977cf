"""What a model must be for us to run it, whether it comes from a folder, a checkpoint or memory."""

import json
import shutil

import pytest
import torch
from support import read_json, refusal
from transformers import AutoTokenizer

from transloom import Translator, TransloomForConditionalGeneration
from transloom.data.tokenizer import load_tokenizer, train_tokenizer

TEXTS = ["I love you.", "Bob is a boy, he is smart."]
UNKNOWN = [
    ({"window": 3}, "'window'"),
    ({"activation": "tanh"}, "'tanh'"),
    ({"architectures": ["MyModel"]}, "MyModel"),
    ({"auto_map": {"AutoModelForSeq2SeqLM": "mine.MyModel"}}, "mine.MyModel"),
]


def edited_copy(trained, folder, values):
    shutil.copytree(trained.model, folder)
    (folder / "config.json").write_text(json.dumps(read_json(folder / "config.json") | values), encoding="utf-8")
    return folder


@pytest.mark.parametrize(("values", "cause"), UNKNOWN)
def test_a_folder_with_something_unknown_is_refused(values, cause, trained, tmp_path):
    message = refusal("translate", edited_copy(trained, tmp_path / "model", values))
    assert cause in message and "--trust_remote_code runs" in message


@pytest.mark.parametrize(("values", "cause"), UNKNOWN)
def test_a_checkpoint_with_something_unknown_and_no_code_is_refused(values, cause, trained, tmp_path):
    checkpoint = torch.load(trained.run / "checkpoints" / "best.ckpt")
    checkpoint["transloom"]["config"] |= values
    torch.save(checkpoint, tmp_path / "edited.ckpt")
    assert cause in refusal("export", tmp_path / "edited.ckpt", tmp_path / "out", "--trust_remote_code")


def test_the_keys_of_transformers_are_no_reason_to_refuse(trained, tmp_path):
    values = {
        "bos_token_id": 1, "torch_dtype": "float32", "_name_or_path": "a/b", "task_specific_params": {}, "num_beams": 2,
        "id2label": {"0": "a"}, "label2id": {"a": 0}, "output_attentions": False, "attn_implementation": "sdpa",
        "gradient_checkpointing": False, "is_decoder": False, "return_dict": True, "finetuning_task": "translation",
    }  # fmt: skip
    assert (
        Translator.from_pretrained(edited_copy(trained, tmp_path / "model", values)).translate(TEXTS)[0] == "我爱你。"
    )


def test_a_folder_from_an_edited_clone_runs_its_own_code_if_it_is_trusted(trained, tmp_path):
    folder = edited_copy(trained, tmp_path / "edited", {"smooth": True})
    code = (folder / "layers.py").read_text("utf-8")
    (folder / "layers.py").write_text(code.replace("F.relu_", "F.gelu"), encoding="utf-8")
    models = [folder, edited_copy(trained, tmp_path / "gelu", {"activation": "gelu"}), trained.model]
    edited, gelu, relu = (
        Translator.from_pretrained(name, trust_remote_code=True).rate(TEXTS, TEXTS) for name in models
    )
    assert edited == gelu != relu


def test_lack_of_memory_is_not_taken_for_a_damaged_model(trained, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(TransloomForConditionalGeneration, "to", fail)
    assert refusal("translate", trained.model).startswith("error: Out of memory.")
    monkeypatch.setattr(torch, "load", fail)
    assert refusal("export", trained.run, tmp_path / "out").startswith("error: Out of memory.")


def test_a_model_in_training_translates_without_dropout_and_keeps_its_modes(trained):
    model = TransloomForConditionalGeneration.from_pretrained(trained.model, dropout=0.9).train()
    model.encoder.layers[0].eval()
    modes = [module.training for module in model.modules()]
    from_memory = Translator.from_model(model, AutoTokenizer.from_pretrained(trained.model))
    from_folder = Translator.from_pretrained(trained.model)
    with torch.autocast("cpu"):
        for ours, stored in zip(from_memory.search(TEXTS), from_folder.search(TEXTS), strict=True):
            # A model from a folder searches a few sentences in NumPy, which rounds in another way.
            assert ours.text == stored.text
            assert ours.candidates[0].score == pytest.approx(stored.candidates[0].score, abs=1e-5)
    assert from_memory.sample(TEXTS) == from_folder.sample(TEXTS)
    assert from_memory.rate(TEXTS, TEXTS) == from_folder.rate(TEXTS, TEXTS)
    assert [module.training for module in model.modules()] == modes

    model(torch.tensor([[40, 2]]), labels=torch.tensor([[50, 2]])).loss.backward()
    torch.optim.SGD(model.parameters(), lr=1).step()
    assert from_memory.rate(TEXTS, TEXTS) != from_folder.rate(TEXTS, TEXTS)


def test_another_models_tokenizer_is_refused(trained):
    model = TransloomForConditionalGeneration.from_pretrained(trained.model)
    with pytest.raises(ValueError, match="belongs to another model"):
        Translator.from_model(model, load_tokenizer(train_tokenizer(TEXTS, 330).to_str()))
    with pytest.raises(TypeError, match="use from_pretrained"):
        Translator.from_model(trained.model, None)


@pytest.mark.parametrize("byte", [b"\0", b"\xff"], ids=["zeros", "NaN"])
def test_damaged_weights_are_refused(byte, trained, tmp_path):
    weights = edited_copy(trained, tmp_path / "model", {}) / "model.safetensors"
    content = weights.read_bytes()
    weights.write_bytes(content[: len(content) // 2].ljust(len(content), byte))
    assert "weights are damaged" in refusal("translate", weights.parent, stdin=TEXTS[0])


def test_a_config_of_the_wrong_types_is_refused(trained, tmp_path):
    folder = edited_copy(trained, tmp_path / "model", {"num_heads": "4"})
    assert "num_heads must be at least 1, not '4'" in refusal("translate", folder)
    (folder / "config.json").write_text("[]", encoding="utf-8")
    assert "holds no settings" in refusal("translate", folder)
