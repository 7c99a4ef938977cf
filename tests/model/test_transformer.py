import math

import pytest
import torch
from support import random_model
from torch import nn

from transloom import TransloomConfig, TransloomForConditionalGeneration
from transloom.model.attention import attend
from transloom.model.dropout import Dropout, dropout, dropout_from_tape
from transloom.model.embeddings import sinusoids

SOURCE = torch.tensor([[5, 9, 14, 3, 41, 2], [7, 8, 2, 0, 0, 0]])
TARGET = torch.tensor([[1, 20, 21, 33], [1, 6, 49, 12]])
both_norms = pytest.mark.parametrize("norm", ["pre", "post"])


def logits(model, source=SOURCE, target=TARGET, **keywords):
    return model(source, source != 0, target, **keywords).logits


def paper_positions(length, d_model):
    return torch.tensor([
        [(math.cos if i % 2 else math.sin)(position / 10000 ** (i // 2 * 2 / d_model)) for i in range(d_model)]
        for position in range(length)
    ])  # fmt: skip


def as_torch_transformer(model):
    config = model.config
    theirs = nn.Transformer(
        config.d_model, config.num_heads, config.encoder_layers, config.decoder_layers, config.d_ff, dropout=0.0,
        batch_first=True, norm_first=config.norm == "pre", bias=config.bias,
        activation={"swish": nn.functional.silu}.get(config.activation, config.activation),
    )  # fmt: skip
    if config.norm == "post":
        theirs.encoder.norm = theirs.decoder.norm = None  # torch adds one that the paper lacks
    ours, weights = model.state_dict(), {}
    for name, value in ours.items():
        if "embedding" in name or "output_projection" in name or ".key_value" in name:
            continue
        if ".query." in name:
            value = torch.cat([value, ours[name.replace(".query.", ".key_value.")]])
        for old, new in {
            "self_attention": "self_attn", "cross_attention": "multihead_attn", "query_key_value.": "in_proj_",
            "query.": "in_proj_", "output": "out_proj", "feed_forward.expand": "linear1",
            "feed_forward.contract": "linear2", "self_residual.norm": "norm1", "cross_residual.norm": "norm2",
            "feed_forward_residual.norm": "norm2" if name.startswith("encoder") else "norm3", "final_norm": "norm",
        }.items():  # fmt: skip
            name = name.replace(old, new)
        weights[name] = value
    theirs.load_state_dict(weights)
    return theirs


@both_norms
@pytest.mark.parametrize(
    ("bias", "scale", "activation"), [(True, None, "relu"), (False, 0.25, "gelu"), (True, 1, "swish")]
)
@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
def test_equals_torchs_transformer_with_the_same_weights(norm, bias, scale, activation):
    model = random_model(norm=norm, bias=bias, embedding_scale=scale, activation=activation)
    table = model.get_input_embeddings().weight
    source, target = (table[ids] * (scale or 4) + paper_positions(ids.size(1), 16) for ids in (SOURCE, TARGET))
    hidden = as_torch_transformer(model)(
        source, target, tgt_mask=nn.Transformer.generate_square_subsequent_mask(4),
        src_key_padding_mask=SOURCE == 0, memory_key_padding_mask=SOURCE == 0,
    )  # fmt: skip
    torch.testing.assert_close(logits(model), hidden @ table.T, atol=1e-5, rtol=1e-5)


def test_positions_follow_the_papers_formula_at_any_length():
    torch.testing.assert_close(sinusoids(torch.arange(6000), 8), paper_positions(6000, 8), atol=1e-3, rtol=0)


@both_norms
@pytest.mark.parametrize("position", [1, 2, 3])
def test_no_position_sees_a_later_target(norm, position):
    model, changed = random_model(norm=norm), TARGET.clone()
    changed[:, position] = 17
    before, after = logits(model), logits(model, target=changed)
    assert torch.equal(before[:, :position], after[:, :position])
    assert not torch.allclose(before[:, position], after[:, position])


@both_norms
def test_padding_changes_nothing(norm):
    model = random_model(norm=norm)
    torch.testing.assert_close(logits(model)[1:, :2], logits(model, SOURCE[1:, :3], TARGET[1:, :2]))


@pytest.mark.parametrize("implementation", ["eager", "sdpa"])
@pytest.mark.parametrize("given", [["labels"], ["decoder_input_ids"], ["labels", "decoder_input_ids"]])
def test_padding_on_the_left_changes_nothing(given, implementation):
    model = random_model(attn_implementation=implementation)
    source, labels = torch.tensor([[5, 9, 14, 2], [0, 0, 7, 2]]), torch.tensor([[20, 21, 33, 2], [-100, -100, 6, 2]])
    targets = {"labels": labels, "decoder_input_ids": model.prepare_decoder_input_ids_from_labels(labels)}
    assert targets["decoder_input_ids"].tolist() == [[1, 20, 21, 33], [0, 0, 1, 6]]
    padded = model(source, source != 0, **{name: targets[name] for name in given}).logits
    torch.testing.assert_close(padded[1:, 2:], logits(model, source[1:, 2:], torch.tensor([[1, 6]])))
    assert padded.isfinite().all()


def test_masked_targets_are_not_seen():
    model, changed, mask = random_model(), TARGET.clone(), torch.tensor([[1, 0, 1, 1]] * 2)
    changed[:, 1] = 17
    before, after = (logits(model, target=ids, decoder_attention_mask=mask) for ids in (TARGET, changed))
    torch.testing.assert_close(before[:, 2:], after[:, 2:])


@both_norms
def test_cached_steps_equal_one_pass(norm):
    model, cache, steps = random_model(norm=norm), None, []
    for ids in TARGET.split([1, 2, 1], dim=1):
        output = model(SOURCE, SOURCE != 0, ids, cache=cache, use_cache=True)
        cache = output.cache
        steps.append(output.logits)
    torch.testing.assert_close(torch.cat(steps, dim=1), logits(model, use_cache=False))


@both_norms
def test_a_reloaded_model_gives_the_same_logits_from_one_table(norm, tmp_path):
    model = random_model(norm=norm)
    model.save_pretrained(tmp_path)
    loaded = TransloomForConditionalGeneration.from_pretrained(tmp_path)
    assert torch.equal(logits(loaded), logits(model))
    assert loaded.encoder.embedding.weight is loaded.decoder.embedding.weight is loaded.output_projection.weight


def test_the_papers_base_model_has_the_parameters_of_its_formula():
    d, d_ff, layers, vocabulary = 512, 2048, 6, 37000
    attention, feed_forward, norm = 4 * (d * d + d), 2 * d * d_ff + d_ff + d, 2 * d
    expected = vocabulary * d + layers * (3 * attention + 2 * feed_forward + 5 * norm)
    with torch.device("meta"):
        assert TransloomForConditionalGeneration(TransloomConfig()).num_parameters() == expected == 63_082_496


def test_labels_are_shifted_right_and_padding_is_ignored():
    model, labels = random_model(), torch.tensor([[20, 21, 33, 2], [6, 2, -100, -100]])
    logprobs = logits(model, target=torch.tensor([[1, 20, 21, 33], [1, 6, 2, 0]])).log_softmax(-1)
    expected = -logprobs[labels >= 0].gather(1, labels[labels >= 0][:, None]).mean()
    torch.testing.assert_close(model(SOURCE, SOURCE != 0, labels=labels).loss, expected)


def test_embeddings_can_stand_in_for_ids():
    model = random_model()
    embed = model.get_input_embeddings()
    output = model(inputs_embeds=embed(SOURCE), attention_mask=SOURCE != 0, decoder_inputs_embeds=embed(TARGET))
    torch.testing.assert_close(output.logits, logits(model))


def test_attentions_and_hidden_states_come_for_every_layer():
    output = random_model()(SOURCE, SOURCE != 0, TARGET, output_attentions=True, output_hidden_states=True)
    assert [weights.shape for weights in output.encoder_attentions] == [(2, 4, 6, 6)] * 3
    assert [weights.shape for weights in output.decoder_attentions] == [(2, 4, 4, 4)] * 2
    assert [weights.shape for weights in output.cross_attentions] == [(2, 4, 4, 6)] * 2
    assert (len(output.encoder_hidden_states), len(output.decoder_hidden_states)) == (4, 3)
    torch.testing.assert_close(output.cross_attentions[0][1, :, :, :3].sum(-1), torch.ones(4, 4))


@pytest.mark.parametrize("argument", ["input_ids", "decoder_input_ids", "labels"])
@pytest.mark.parametrize("token_id", [50, -3])
def test_an_id_out_of_range_is_named_with_the_vocabulary_size(argument, token_id):
    inputs = {"input_ids": SOURCE[:1], "decoder_input_ids": TARGET[:1], argument: torch.tensor([[4, 4, 4, token_id]])}
    with pytest.raises(ValueError, match=f"id {token_id} .* 50 tokens"):
        random_model()(**inputs)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"num_heads": 7}, "multiple of num_heads"),
        ({"norm": "mid"}, "'pre' or 'post'"),
        ({"d_ff": 0}, "d_ff"),
        ({"activation": "tanh"}, "relu, gelu, swish"),
    ],
)
def test_an_impossible_config_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        TransloomConfig(**settings)


@pytest.mark.parametrize("rate", [0.1, 0.3])
@pytest.mark.parametrize("apply", [dropout, dropout_from_tape, torch.nn.functional.dropout])
def test_plain_dropout_and_its_twins_drop_at_the_rate_independently_and_keep_the_mean(apply, rate):
    torch.manual_seed(0)
    dropped = apply(torch.ones(999, 403), rate)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], abs=1e-4)
    is_zero = (dropped == 0).float()
    assert is_zero.mean().item() == pytest.approx(rate, abs=0.005)
    assert (is_zero[:, 1:] * is_zero[:, :-1]).mean().item() == pytest.approx(rate**2, abs=0.005)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_row_of_nothing_but_padding_gives_no_nan(dtype):
    queries = torch.randn(1, 2, 3, 4, dtype=dtype)
    mixed, _ = attend(queries, queries, queries, torch.zeros(1, 1, 1, 3, dtype=torch.bool), need_weights=True)
    assert mixed.isfinite().all()


def test_dropout_masks_are_unrelated_from_call_to_call():
    torch.manual_seed(0)
    layer = Dropout(0.5)
    masks = torch.stack([layer(torch.ones(20_000)) for _ in range(30)])
    assert (masks.corrcoef() - torch.eye(30)).abs().max() < 0.04  # chance gives 0.007 a pair
    assert masks[:, :5000].std(0).min() > 0  # and no element is always kept, or always dropped
