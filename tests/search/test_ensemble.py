"""Several models as one."""

import json
import shutil

import pytest
import torch
from support import random_model, read_json, read_lines, refusal, transloom

from transloom.search.policy import SearchPolicy
from transloom.search.torch_backend import TorchBackend


def mean_logprob(models, source, target):
    """By the formula: the mean of the models' probabilities of each token, and then the mean of their logarithms."""
    inputs = {"input_ids": torch.tensor([source]), "labels": torch.tensor([target])}
    probabilities = torch.stack([model(**inputs).logits[0].softmax(-1) for model in models]).mean(0)
    return probabilities[range(len(target)), target].log().mean().item()


def test_the_search_and_the_rating_follow_the_mean_probability_of_models_of_any_size():
    models = [random_model(0), random_model(1, d_model=32, decoder_layers=1), random_model(2, norm="post")]
    sources = [[7, 8, 9, 2], [5, 2], [11, 12, 13, 14, 15, 16, 2]]
    backend = TorchBackend(*models)
    best = [found[0] for found in backend.search(sources, SearchPolicy(1, 2, [0, 1], beam_size=3), batch_size=8)]
    targets = [hypothesis.ids for hypothesis in best]
    expected = [mean_logprob(models, *pair) for pair in zip(sources, targets, strict=True)]
    assert [hypothesis.score for hypothesis in best] == pytest.approx(expected, abs=1e-4)
    assert backend.rate(sources, targets, batch_size=8) == pytest.approx(expected, abs=1e-4)


def test_the_commands_take_an_ensemble(trained, tiny_fit, tmp_path):
    other, test_pairs = tmp_path / "other", trained.corpus / "test.tsv"
    # A model folder knows nothing of its run, so this run may train on the first one's test pairs.
    transloom(*tiny_fit, "--model.init_from", shutil.copytree(trained.model, tmp_path / "base"),
              "--data.corpus", test_pairs, "--model.learning_rate", 0.002, "--run_dir", other)  # fmt: skip
    transloom("export", other / "checkpoints" / "last.ckpt", tmp_path / "last")
    text = "".join(line.split("\t")[0] + "\n" for line in read_lines(test_pairs)[:20])

    def scores(*models):
        flags = [word for model in models[1:] for word in ("--ensemble", model)]
        lines = transloom("translate", models[0], *flags, "--n_best", 1, stdin=text).out.splitlines()
        return [float(line.split("\t")[1]) for line in lines]

    assert scores(trained.run, trained.model, trained.run) == pytest.approx(scores(trained.run), abs=1e-3)
    assert scores(trained.run, tmp_path / "last") != pytest.approx(scores(trained.run), abs=1e-3)
    assert "was trained on" in transloom("evaluate", trained.run, "--ensemble", other).err
    report = transloom("evaluate", trained.run, "--ensemble", other, "--against", trained.run, "--json").json()
    assert [system["model"] for system in report["systems"]] == [f"{trained.run} + {other}", str(trained.run)]
    assert report["systems"][0]["seen"] > report["systems"][1]["seen"]


def test_models_that_do_not_fit_together_are_refused(trained, tiny_fit, tmp_path):
    transloom(*tiny_fit, "--trainer.max_steps", 1, "--run_dir", tmp_path / "run")
    assert "another vocabulary" in refusal("translate", trained.run, "--ensemble", tmp_path / "run")
    for number, (changes, expected) in enumerate(
        [
            ({"source_lang": "zh", "target_lang": "en"}, "translates zh to en"),
            ({"carries_placeholders": False}, "first"),
        ]
    ):
        config = shutil.copytree(trained.model, tmp_path / str(number)) / "config.json"
        config.write_text(json.dumps(read_json(config) | changes), encoding="utf-8")
        assert expected in refusal("translate", trained.run, "--ensemble", config.parent)
    transloom("export", trained.run, tmp_path / "fast", "--format", "ctranslate2")
    for first, second in [(trained.run, tmp_path / "fast"), (tmp_path / "fast", trained.run)]:
        assert "CTranslate2" in refusal("evaluate", first, "--ensemble", second)
