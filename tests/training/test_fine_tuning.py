"""A fine-tuned run keeps what its base could do, and is scored on pairs that neither has seen."""

import json
import shutil

import pytest
import yaml
from support import exported_weights, logged_rows, read_json, read_lines, refusal, transloom, write_lines

from transloom.corpus.toy import toy_corpus

pytestmark = pytest.mark.slow

TOY = ["\t".join(pair) for pair in toy_corpus()["train"]]
SEEN, NEW = TOY[:2500], TOY[2500:]


def tuned(base, lines, folder, *flags):
    """Returns the result of the command, with the folder of its `run`."""
    corpus, run = write_lines(folder / "pairs.tsv", lines), folder / "run"
    result = transloom(
        "fit", "--model.init_from", base, "--data.corpus", corpus, "--data.source_lang", "en",
        "--data.target_lang", "zh", "--trainer.max_steps", 2, "--wandb", "disabled", "--run_dir", run, *flags,
    )  # fmt: skip
    result.run = run
    return result


def split_of(run, name):
    return ["\t".join(json.loads(line).values()) for line in read_lines(run / "splits" / f"{name}.jsonl")]


@pytest.mark.parametrize("base", [".", "model", "checkpoints/best.ckpt"])
def test_held_out_pairs_are_new_to_the_base_and_its_test_pairs_are_not_trained_on(base, trained, tmp_path):
    run = tuned(trained.run / base, [*SEEN[:400], *NEW[:200], *split_of(trained.run, "test")[:30]], tmp_path).run
    assert split_of(run, "test") and set(split_of(run, "test") + split_of(run, "validation")) <= set(NEW)
    assert read_json(run / "corpus.json")["dropped"] == {"base_test": 30}
    seen = write_lines(tmp_path / "seen.tsv", SEEN[-5:])
    assert transloom("evaluate", run, seen, "--json").json()["unseen"] == {"seen": 5, "sentences": 0}
    assert "unknown" not in (run / "model" / "README.md").read_text("utf-8")


def test_with_nothing_new_the_bases_own_splits_are_used(trained, tmp_path):
    run = tuned(trained.run, [*SEEN[:300], *split_of(trained.run, "validation")[:7]], tmp_path).run
    assert all(split_of(run, name) == split_of(trained.run, name) for name in ("validation", "test"))
    assert read_json(run / "corpus.json")["splits"]["train"] == 300


def test_the_bases_validation_pairs_may_be_trained_on_and_its_test_pairs_may_not(trained, tmp_path):
    base = shutil.copytree(trained.run, tmp_path / "base", ignore=shutil.ignore_patterns("checkpoints"))
    run = tuned(base, split_of(base, "validation"), tmp_path).run
    assert read_json(run / "corpus.json")["splits"] == {"train": 54, "validation": 3, "test": 3}
    flags = ["--data.corpus", base / "splits" / "test.jsonl", "--run_dir", tmp_path / "second"]
    assert "never trained on" in refusal("fit", "--config", run / "config.yaml", *flags)


def test_a_supplied_test_split_loses_the_pairs_that_the_base_saw(trained, tmp_path):
    test = write_lines(tmp_path / "held.tsv", [*SEEN[:5], *NEW[-5:]])
    assert split_of(tuned(trained.run, NEW[:100], tmp_path, "--data.test", test).run, "test") == NEW[-5:]
    flags = ["--model.init_from", trained.run, "--data.test", write_lines(test, SEEN[:5]), "--run_dir", tmp_path / "r"]
    assert "every pair of the test split" in refusal("fit", "--config", tmp_path / "run" / "config.yaml", *flags)


def test_a_second_fine_tuning_keeps_the_first_bases_test_pairs_out_too(trained, tmp_path):
    first = tuned(trained.run, NEW[:100], tmp_path / "first").run
    second = tuned(first, [*NEW[100:200], *split_of(trained.run, "test")[:3]], tmp_path / "second").run
    assert read_json(second / "corpus.json")["dropped"] == {"base_test": 3}


def test_with_only_a_model_folder_the_overlap_is_unknown(trained, tmp_path):
    first = tuned(shutil.copytree(trained.model, tmp_path / "copy"), NEW[:100], tmp_path / "first").run
    second = tuned(first, NEW[100:200], tmp_path / "second").run
    assert all("is unknown" in (run / "model" / "README.md").read_text("utf-8") for run in (first, second))
    assert not [path for path in (first / "model").iterdir() if "hashes" in path.name]


def test_a_run_that_never_beats_its_base_says_so_and_exports_it(trained, tmp_path):
    result = tuned(trained.run, NEW[:400], tmp_path, "--model.learning_rate", 0.5)
    metrics, base_bleu = read_json(result.run / "metrics.json"), read_json(trained.run / "metrics.json")["test"]["bleu"]
    assert exported_weights(result.run) == exported_weights(trained.run) and "never beat the base" in result.out
    assert logged_rows(result.run)[0]["step"] == 0 == metrics["best_step"]
    assert metrics["before"]["base_test"]["bleu"] == metrics["base_test"]["bleu"] == pytest.approx(base_bleu)
    assert f"the base run's test split {base_bleu:6.2f}  {base_bleu:6.2f}" in result.out


def test_it_records_the_bases_sizes_and_keeps_its_statistics_and_search(trained, tmp_path):
    base = shutil.copytree(trained.model, tmp_path / "base")
    for name, changes in [
        ("config", {"usual_source_tokens": 90, "max_length_ratio": 3.5}),
        ("generation_config", {"num_beams": 2}),
    ]:
        (base / f"{name}.json").write_text(json.dumps(read_json(base / f"{name}.json") | changes), encoding="utf-8")
    result = tuned(base, NEW[:100], tmp_path, "--model.d_model", 512)
    settings, config = (
        yaml.safe_load((result.run / "config.yaml").read_bytes()),
        read_json(result.run / "model/config.json"),
    )
    assert "--model.d_model is ignored" in result.err
    assert [settings["model"][name] for name in ("d_model", "encoder_layers", "beam_size")] == [64, 2, 2]
    assert settings["data"]["vocab_size"] == config["vocab_size"] and settings["model"]["learning_rate"] < 1e-3
    assert (config["usual_source_tokens"], config["max_length_ratio"]) == (90, 3.5)
    assert "is finished" in tuned(base, NEW[:100], tmp_path, "--model.d_model", 512).err


def test_the_reverse_direction_is_a_new_task_on_pairs_that_the_base_has_met(trained, tmp_path):
    def backwards(lines):
        return ["\t".join(line.split("\t")[::-1]) for line in lines]

    flags = ["--data.source_lang", "zh", "--data.target_lang", "en", "--model.beam_size", 1]
    run = tuned(trained.run, backwards(SEEN[:100]), tmp_path, *flags).run
    assert split_of(run, "test") == backwards(split_of(trained.run, "test"))
    assert yaml.safe_load((run / "config.yaml").read_bytes())["model"]["learning_rate"] == 0.005
    assert "before" not in read_json(run / "metrics.json")
