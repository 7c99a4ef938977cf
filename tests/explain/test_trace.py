import random

import pytest
import torch
import torch.nn.functional as F
import yaml
from support import ROOT, random_model, refusal
from transformers import PreTrainedTokenizerFast

from transloom import Trace, Translator, TransloomConfig, TransloomForConditionalGeneration
from transloom.corpus.toy import toy_corpus
from transloom.data.tokenizer import BpeVocabulary
from transloom.explain.figures import nearest_neighbours
from transloom.explain.tokens import labels, merge_histories

TEXT, TARGET = "Bob is a boy, he is smart.", "鲍勃很聪明。"


@pytest.fixture
def tokenizer(trained):
    return PreTrainedTokenizerFast.from_pretrained(trained.model)


@pytest.mark.parametrize("norm", ["pre", "post"])
@torch.no_grad()
def test_the_trace_is_the_real_forward_pass_step_by_step(norm, tokenizer):
    model = random_model(vocab_size=len(tokenizer), norm=norm)
    trace = Trace(model, BpeVocabulary(tokenizer.backend_tokenizer.to_str()), TEXT, TARGET, "en")
    source, target = (tokenizer(text, return_tensors="pt")["input_ids"] for text in (TEXT, TARGET))
    real = model(source, labels=target, output_hidden_states=True)
    torch.testing.assert_close(trace.probabilities, real.logits[0].softmax(-1))
    for stack, states in [("encoder", real.encoder_hidden_states), ("decoder", real.decoder_hidden_states)]:
        x = states[0][0]
        for layer, sublayers in zip(getattr(model, stack).layers, trace.layers[stack], strict=True):
            for name, values in sublayers.items():
                torch.testing.assert_close(values["input"], x)
                x = values["sum"] if norm == "pre" else values["normed"]
                if name == "feed_forward":
                    read = values["normed" if norm == "pre" else "input"]
                    torch.testing.assert_close(values["hidden"], layer.feed_forward.expand(read).relu())
                    continue
                causal = (stack, name) == ("decoder", "self_attention")
                parts = values["queries"], values["keys"], values["values"]
                torch.testing.assert_close(values["mixed"], F.scaled_dot_product_attention(*parts, is_causal=causal))
                later = torch.ones_like(values["scores"]).triu(1).bool() & causal
                torch.testing.assert_close(
                    values["weights"], values["scores"].masked_fill(later, -torch.inf).softmax(-1)
                )
        torch.testing.assert_close(getattr(model, stack).final_norm(x), states[-1][0])
    assert not any(module._forward_hooks for module in model.modules())


def test_the_translation_is_translators(trained):
    trace = Trace.from_pretrained(trained.run, TEXT)
    assert [trace.translation] == Translator.from_pretrained(trained.run).translate([TEXT])
    assert "".join(trace.target_tokens) == f"{trace.translation}</s>"


def test_replayed_merges_end_in_the_tokenizers_own_pieces(tokenizer):
    for pair in random.Random(0).sample(toy_corpus()["train"][:2500], 40):
        for word, steps in merge_histories(tokenizer, " ".join(pair)).items():
            assert steps[-1].tokens == tokenizer.tokenize(word)


def test_bytes_show_as_their_character(tokenizer):
    ids = tokenizer("鑫é", add_special_tokens=False)["input_ids"]
    assert labels(tokenizer, ids) == ["鑫 1/3", "鑫 2/3", "鑫 3/3", "é 1/2", "é 2/2"]
    assert labels(tokenizer, ids[:2]) == ["◌", "◌"]


def test_neighbours_go_by_direction_and_not_by_length():
    table = torch.zeros(300, 2)
    table[290:294] = torch.tensor([[1, 0], [100, 100], [0.1, 0.01], [1, 0]])
    nearest = nearest_neighbours(table, 290, among=torch.arange(300) != 293, count=2)
    assert [token for token, _ in nearest] == [292, 291] and nearest[1][1] == pytest.approx(0.5**0.5)


def test_a_model_knows_each_tokens_language(trained, tokenizer):
    sides = TransloomConfig.from_pretrained(trained.model).token_sides
    assert [sides[i] for i in tokenizer.convert_tokens_to_ids([" is", "我", "</s>", "<pad>"])] == list("stb-")


def test_forty_tokens_on_the_papers_base_model_stay_under_5_mb(tokenizer):
    torch.manual_seed(0)
    model = TransloomForConditionalGeneration(TransloomConfig(vocab_size=len(tokenizer))).eval()
    trace = Trace(model, BpeVocabulary(tokenizer.backend_tokenizer.to_str()), "!?." * 13, None, "en")
    assert (len(trace.source_tokens), len(trace.target_tokens)) == (40, 90)  # untrained, it writes up to its limit
    assert len(trace.html().encode()) < 5_000_000


def test_both_languages_have_every_phrase():
    english, chinese = (yaml.safe_load(path.read_bytes()) for path in sorted(ROOT.glob("src/**/words.*.yaml")))
    assert list(english) == list(chinese)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["?! " * 40], "limit of 64"),
        (["a" * 10**6], "limit of 64"),
        ([" "], "empty"),
        (["a", "--target", "?!" * 80], "140"),
    ],
)
def test_what_does_not_fit_a_page_is_refused(words, cause, trained, tmp_path):
    assert cause in refusal("explain", trained.run, *words, "--output", tmp_path / "page.html")
    assert not list(tmp_path.iterdir())
