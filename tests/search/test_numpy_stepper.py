import pytest
from support import random_model

from transloom.search.batched_search import batched_beam_search
from transloom.search.beam_search import PlainStepper, beam_search
from transloom.search.fast_paths import probe_sources, suits_numpy
from transloom.search.numpy_stepper import NumpyStepper, on_one_thread
from transloom.search.policy import SearchPolicy


@pytest.mark.parametrize("settings", [{"norm": "pre", "bias": False}, {"output_bias": True, "source_vocab_size": 60}])
def test_it_finds_what_the_plain_search_finds(settings):
    model, policy = random_model(**settings), SearchPolicy(start_id=1, end_id=2, banned_ids=[0, 1])
    sources = probe_sources(model)
    with on_one_thread():
        assert suits_numpy(model)
        results = batched_beam_search(NumpyStepper(model), sources, policy)
    for source, [best, *_] in zip(sources, results, strict=True):
        expected = beam_search(PlainStepper(model), source, policy)[0]
        assert best.ids == expected.ids and best.score == pytest.approx(expected.score, abs=1e-4)


def test_a_model_whose_layers_were_edited_keeps_to_torch():
    model = random_model()
    model.decoder.layers[0].feed_forward.activation = abs
    assert not suits_numpy(model)
