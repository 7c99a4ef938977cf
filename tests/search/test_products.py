"""oneDNN's products are held to torch's own, also on processors where they are not used."""

import pytest
import torch
from support import random_model

from transloom.search import products
from transloom.search.batched_search import batched_beam_search
from transloom.search.beam_search import PlainStepper, beam_search
from transloom.search.cached_stepper import CachedStepper
from transloom.search.fast_paths import probe_sources
from transloom.search.policy import SearchPolicy

needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch was built without oneDNN")


@pytest.mark.parametrize("onednn", [False, pytest.param(True, marks=needs_onednn)])
@pytest.mark.parametrize("rows", [1, 128, 150])
@pytest.mark.parametrize("bias", [None, torch.linspace(-2, 2, 30)])
def test_the_output_softmax_is_the_plain_one(onednn, rows, bias, monkeypatch):
    monkeypatch.setattr(products, "onednn_is_faster", lambda: onednn)
    torch.manual_seed(0)
    hidden, embedding, logprobs = torch.randn(rows, 8), torch.randn(30, 8), torch.empty(rows, 30)
    products.OutputSoftmax(embedding, bias).write_logprobs(hidden, out=logprobs)
    torch.testing.assert_close(logprobs, torch.nn.functional.linear(hidden, embedding, bias).log_softmax(-1))


@needs_onednn
@pytest.mark.parametrize("bias", [False, True])
def test_a_search_whose_layers_use_onednn_finds_what_the_plain_search_finds(bias, monkeypatch):
    monkeypatch.setattr(products, "onednn_is_faster", lambda: True)
    monkeypatch.setattr(products, "MIN_ONEDNN_LAYER_ROWS", 1)
    model, policy = random_model(bias=bias), SearchPolicy(start_id=1, end_id=2, banned_ids=[0, 1])
    sources = probe_sources(model)
    with torch.profiler.profile() as profile:
        results = batched_beam_search(CachedStepper(model, policy.beam_size), sources, policy)
    operators = {event.key for event in profile.key_averages()}
    assert "mkldnn::_linear_pointwise" in operators and "aten::linear" not in operators
    for source, [best, *_] in zip(sources, results, strict=True):
        expected = beam_search(PlainStepper(model), source, policy)[0]
        assert best.ids == expected.ids and best.score == pytest.approx(expected.score, abs=1e-4)
