"""The forward pass that skips padding computes what the model's own does."""

import pytest
import torch
from support import random_model

from transloom.data.batching import pad, unpadded_indices
from transloom.model import attention
from transloom.training.packed import can_pack, packed_hidden_states, packing_agrees


def both_ways(model, lengths, precision=None):
    """Returns the hidden states and the gradients, by the model's own layers and packed."""
    torch.manual_seed(1)
    pad_id = model.config.pad_token_id
    source, target = (
        pad([torch.randint(3, 49, (n,)).tolist() for n in side], pad_id) for side in zip(*lengths, strict=True)
    )
    decoder_input, mask = model.prepare_decoder_input_ids_from_labels(target), source != pad_id
    indices = unpadded_indices(target, pad_id)
    indices = indices[torch.randperm(len(indices))]  # as under the consistency loss, they are in no plain order
    plain = model.decoder(decoder_input, model.encoder(source, mask)[0], mask)[0].flatten(0, 1)[indices]
    with torch.autocast("cpu", precision, enabled=bool(precision)):
        packed = packed_hidden_states(model, source, decoder_input, indices)
    direction, weights = torch.randn_like(plain), list(model.parameters())
    return [
        (hidden, torch.cat([grad.flatten() for grad in torch.autograd.grad((hidden * direction).sum(), weights)]))
        for hidden in (plain, packed)
    ]


@pytest.mark.parametrize("lengths", [[(1, 1)], [(64, 64)], [(9, 2), (1, 30), (17, 17), (40, 25)]])
@pytest.mark.parametrize(
    "settings",
    [{}, {"norm": "post", "bias": True, "activation": "swish", "pad_token_id": 49, "decoder_start_token_id": 49}],
)
def test_the_states_and_the_gradients_are_the_same(settings, lengths):
    plain, packed = both_ways(random_model(**settings), lengths)
    torch.testing.assert_close(packed, plain, atol=2e-4, rtol=1e-4)


def test_in_bf16_they_are_close():
    for plain, packed in zip(*both_ways(random_model(), [(9, 2), (1, 30), (17, 17)], torch.bfloat16), strict=True):
        assert (packed - plain).norm() < 0.15 * plain.norm()


def test_a_share_without_tokens_gives_gradients_of_zero():
    model, ids = random_model(), torch.tensor([[5, 6, 2]])
    packed_hidden_states(model, ids, ids, torch.tensor([], dtype=torch.long)).sum().backward()
    assert all(weight.grad.count_nonzero() == 0 for weight in model.parameters())


def test_a_model_whose_layers_were_changed_or_are_watched_is_not_packed():
    class Mine(torch.nn.Identity):
        pass

    standard, watched, changed = random_model(), random_model(), random_model()
    watched.encoder.layers[0].register_forward_hook(lambda *_: None)
    changed.decoder.layers[0].feed_forward = Mine()
    assert [can_pack(model) for model in (standard, watched, changed)] == [True, False, False]


@pytest.mark.parametrize(
    "edit, agrees",
    [
        (lambda queries: queries, True),
        (lambda queries: 2 * queries, False),
        (lambda queries: torch.nn.functional.dropout(queries, 0.1), False),
    ],
)
def test_an_edit_to_the_attention_is_noticed_and_the_random_numbers_stay(edit, agrees, monkeypatch):
    attend = attention.attend
    monkeypatch.setattr(attention, "attend", lambda queries, *others: attend(edit(queries), *others))
    model = random_model(dropout=0.3).train()
    state = torch.get_rng_state()
    assert packing_agrees(model) == agrees
    assert torch.equal(torch.get_rng_state(), state) and all(part.training for part in model.modules())
