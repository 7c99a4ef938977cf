import re
import sys

import pytest
import torch
from support import process, random_model, read_lines, refusal, transloom
from transformers import AutoModelForSeq2SeqLM, GenerationConfig, PreTrainedTokenizerFast

from transloom import Translator
from transloom.common.errors import InputError
from transloom.data.tokenizer import BpeVocabulary
from transloom.model.layers import FeedForward
from transloom.search.policy import MAX_INPUT_TOKENS
from transloom.storage.card import Provenance
from transloom.storage.ctranslate2_folder import write_ctranslate2_folder
from transloom.storage.networks import load_model
from transloom.storage.stock import write_stock_folder

SOURCE = torch.tensor([[35, 44, 333, 53, 2], [63, 2, 0, 0, 0]])
TARGET = torch.tensor([[77, 88, 99, 2], [301, 302, 303, 2]])


@pytest.fixture
def tokenizer(trained):
    return PreTrainedTokenizerFast.from_pretrained(trained.model)


def export(write, tokenizer, folder, **settings):
    model = random_model(vocab_size=len(tokenizer), **settings)
    model.generation_config = GenerationConfig(decoder_start_token_id=1, eos_token_id=2, pad_token_id=0)
    write(model, BpeVocabulary(tokenizer.backend_tokenizer.to_str()), Provenance("none", "0", {}), folder)
    return model


@pytest.mark.parametrize(
    ("norm", "bias", "scale", "kind"),
    [("post", True, None, "marian"), ("post", False, 1.0, "marian"), ("pre", True, 1.0, "pegasus"),
     ("pre", False, None, "pegasus")],
)  # fmt: skip
def test_a_stock_model_gives_our_logits(norm, bias, scale, kind, tokenizer, tmp_path):
    ours = export(write_stock_folder, tokenizer, tmp_path / "out", norm=norm, bias=bias, embedding_scale=scale)
    stock = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "out")
    assert stock.config.model_type == kind and not list(tmp_path.glob("out/*.py"))
    logits = [model(SOURCE, attention_mask=SOURCE != 0, labels=TARGET).logits for model in (ours, stock)]
    torch.testing.assert_close(*logits, atol=1e-4, rtol=0)
    torch.testing.assert_close(load_model(tmp_path / "out")[0].state_dict(), ours.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(("norm", "bias", "scale"), [("post", True, None), ("pre", False, 0.25), ("pre", True, 1.0)])
def test_ctranslate2_gives_our_loss(norm, bias, scale, tokenizer, tmp_path):
    import ctranslate2

    ours = export(write_ctranslate2_folder, tokenizer, tmp_path / "out", norm=norm, bias=bias, embedding_scale=scale)
    source, target = (tokenizer.convert_ids_to_tokens(ids.tolist()) for ids in (SOURCE[0], TARGET[0, :-1]))
    [scored] = ctranslate2.Translator(str(tmp_path / "out")).score_batch([source], [target])
    assert -sum(scored.log_probs) / 4 == pytest.approx(ours(SOURCE[:1], labels=TARGET[:1]).loss.item(), abs=1e-4)


@pytest.mark.parametrize("write", [write_stock_folder, write_ctranslate2_folder])
@pytest.mark.parametrize("activation", ["gelu", "swish"])
def test_a_conversion_keeps_the_activation(write, activation, tokenizer, tmp_path):
    ours = export(write, tokenizer, tmp_path / "out", activation=activation)
    converted, pair = Translator.from_pretrained(tmp_path / "out"), (["I love you."], ["我爱你。"])
    assert converted.config.activation == activation
    assert converted.rate(*pair) == pytest.approx(Translator.from_model(ours, tokenizer).rate(*pair), abs=1e-4)


@pytest.mark.parametrize("write", [write_stock_folder, write_ctranslate2_folder])
def test_a_model_with_short_outputs_reads_the_longest_input(write, tokenizer, tmp_path):
    import ctranslate2

    ours = export(write, tokenizer, tmp_path / "out", max_length_ratio=0.25)
    source, target = torch.full((1, MAX_INPUT_TOKENS), 35), TARGET[:1]
    if write is write_stock_folder:
        loss = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "out")(source, labels=target).loss.item()
    else:
        pair = ([tokenizer.convert_ids_to_tokens(ids.tolist())] for ids in (source[0], target[0, :-1]))
        [scored] = ctranslate2.Translator(str(tmp_path / "out")).score_batch(*pair, max_input_length=0)
        loss = -sum(scored.log_probs) / 4
    assert loss == pytest.approx(ours(source, labels=target).loss.item(), abs=1e-3)


def test_a_scale_that_stock_lacks_is_refused(tokenizer, tmp_path):
    with pytest.raises(InputError, match=r"embedding_scale of 0\.25"):
        export(write_stock_folder, tokenizer, tmp_path / "out", embedding_scale=0.25)


@pytest.mark.parametrize("write", [write_stock_folder, write_ctranslate2_folder])
def test_edited_layers_are_refused_and_leave_no_folder(write, tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr(FeedForward, "forward", lambda self, x: self.contract(self.expand(x).tanh()))
    with pytest.raises(InputError, match="cannot express"):
        export(write, tokenizer, tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format_name", ["hub", "stock", "ctranslate2"])
def test_the_cards_examples_work_with_transloom_and_without(format_name, trained, tmp_path):
    transloom("export", trained.run, tmp_path / "MODEL", "--format", format_name)
    card = (tmp_path / "MODEL" / "README.md").read_text("utf-8")
    text, sentences = "I love {name}. He is smart.", ["I love you.", "Bob is a boy, he is smart."]
    for blank, example in zip(["text", "first sentence", "second sentence"], [text, *sentences], strict=True):
        card = card.replace(f"Your {blank}.", example)
    first, second = re.findall(r"```python\n(.*?)```", card, re.DOTALL)
    assert "from transloom import Translator" in first
    script = f"{first}\nimport sys; sys.modules['transloom'] = None\n{second}"
    printed = process(sys.executable, "-X", "utf8", "-c", script, cwd=tmp_path).out
    expected = [text, text] if format_name == "hub" else [text, *sentences]
    assert printed.splitlines() == Translator.from_pretrained(trained.model).translate(expected)


@pytest.mark.parametrize("flags", [[], ["--int8"]])
def test_our_commands_take_a_ctranslate2_folder(flags, trained, tmp_path):
    transloom("export", trained.run, tmp_path / "out", "--format", "ctranslate2", *flags)
    transloom("evaluate", tmp_path / "out", trained.corpus, "--output", tmp_path / "translations")
    converted = read_lines(tmp_path / "translations")
    original = read_lines(trained.run / "test_translations.txt")
    # Its search stops by another rule than ours, so a few close calls differ.
    assert sum(first == second for first, second in zip(converted, original, strict=True)) >= 0.97 * len(original)
    pair = ["I love you."], ["他很聪明。"]
    ratings = [Translator.from_pretrained(model).rate(*pair)[0] for model in (tmp_path / "out", trained.run)]
    assert ratings[0] == pytest.approx(ratings[1], abs=0.2 if flags else 1e-3)
    text = f"I love you.\n\n{'a ' * 1500}\n"
    lines = transloom("translate", tmp_path / "out", "--no_split", stdin=text).out.split("\n")
    assert [bool(line) for line in lines] == [True, False, True, False]


def test_mistakes_are_named(trained, tiny_fit, tmp_path, monkeypatch):
    assert "needs --format ctranslate2" in refusal("export", trained.run, tmp_path / "out", "--int8")
    transloom("export", trained.run, tmp_path / "out", "--format", "ctranslate2")
    assert "can only translate" in refusal(
        *tiny_fit, "--model.init_from", tmp_path / "out", "--run_dir", tmp_path / "r"
    )
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    assert 'pip install ".[ctranslate2]"' in refusal("translate", tmp_path / "out")
