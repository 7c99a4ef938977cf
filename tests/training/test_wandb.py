import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import wandb
import yaml
from support import ROOT, TINY_DATA, TINY_MODEL, logged_rows, read_json, transloom
from wandb_records import history_of, of_kind, records_of, values

from transloom import fit


def test_the_offline_file_has_the_run_and_its_config(trained):
    [run] = of_kind(records_of(trained.run), "run")
    assert (run.project, run.entity, run.run_group, run.display_name) == ("trials", "team", "toy", "first")
    assert sorted(run.tags) == ["small", "zh"]
    config = values(run.config.update)
    assert (config["seed_everything"], config["model"]["d_model"], config["data"]["batch_tokens"]) == (1, 64, 512)
    assert config["corpus_hash"] in (trained.model / "README.md").read_text(encoding="utf-8")


def test_the_offline_file_has_what_the_csv_has(trained):
    history, rows = history_of(trained.run), logged_rows(trained.run)
    for logged, row in zip(history, rows, strict=True):
        assert {key: logged["_step" if key == "step" else key] for key in row} == pytest.approx(row)
    wanted = {"train/loss", "train/learning_rate", "train/tokens", "train/tokens_per_second", "validation/bleu"}
    assert wanted <= set(history[-1])
    assert history[-1]["test/bleu"] == read_json(trained.run / "metrics.json")["test"]["bleu"]


def test_the_offline_run_has_samples_and_the_model_and_says_how_to_sync(trained):
    [command] = [shlex.split(line) for line in trained.out.splitlines() if "wandb sync" in line]
    [table] = Path(command[2]).glob("files/media/table/test/samples*.json")
    assert read_json(table)["columns"] == ["source", "reference", "translation"] and len(read_json(table)["data"]) == 50
    [model] = [artifact for artifact in of_kind(records_of(trained.run), "artifact") if artifact.type == "model"]
    staged = {entry.path: Path(entry.local_path).read_bytes() for entry in model.manifest.contents}
    assert staged == {path.name: path.read_bytes() for path in trained.model.iterdir()}
    assert "wandb:" not in trained.err


def test_each_trial_of_the_sweep_runs_in_its_own_folder(tiny_fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sweep = yaml.safe_load((ROOT / "configs" / "sweeps" / "multi30k.yaml").read_bytes())
    program, *words, arguments = sweep["command"]
    assert (program, arguments) == ("transloom", "${args}")
    for pick in (min, max):
        trial = {
            name: pick(space["values"]) if "values" in space else space[pick.__name__]
            for name, space in sweep["parameters"].items()
        }
        before = set(tmp_path.glob("runs/*"))
        flags = [f"--{name}={value}" for name, value in trial.items()]  # as the agent spells them
        transloom(*words, *tiny_fit[1:], "--trainer.max_steps", 2, *flags)
        [run] = set(tmp_path.glob("runs/*")) - before
        config = yaml.safe_load((run / "config.yaml").read_bytes())
        assert {name: config[name.split(".")[0]][name.split(".")[1]] for name in trial} == trial
        assert sweep["metric"]["name"] in logged_rows(run)[-1] and not (run / "wandb").exists()


@pytest.fixture
def fit_in_a_thread(tiny_corpus, tmp_path, monkeypatch):
    """W&B's Python agent runs each trial in a thread."""
    monkeypatch.chdir(tmp_path)
    settings = {"data": TINY_DATA | {"corpus": tiny_corpus}, "model": TINY_MODEL, "trainer": {"max_steps": 2}}
    with ThreadPoolExecutor(1) as pool:
        yield lambda run_dir: tmp_path / pool.submit(fit, run_dir=run_dir, **settings).result()
    wandb.teardown()


@pytest.mark.slow
def test_fit_works_in_a_thread_and_leaves_the_callers_own_run_alone(fit_in_a_thread, tmp_path):
    with wandb.init(mode="offline", dir=tmp_path) as mine:
        runs = [fit_in_a_thread(name) for name in ("first", "second")]
        assert wandb.run is mine and "WANDB_DATA_DIR" not in os.environ
        mine.log({"mine": 1})
    assert [row.keys() & {"mine", "test/bleu"} for row in history_of(tmp_path)] == [{"mine"}]
    for run in runs:
        assert "test/bleu" in history_of(run)[-1]
        [model] = [artifact for artifact in of_kind(records_of(run), "artifact") if artifact.type == "model"]
        assert all(Path(entry.local_path).resolve().is_relative_to(run) for entry in model.manifest.contents)


@pytest.mark.slow
def test_in_a_sweep_the_scores_go_to_the_run_that_the_trial_has_started(fit_in_a_thread, tmp_path, monkeypatch):
    wandb.teardown()
    monkeypatch.setenv("WANDB_RUN_ID", "trial1")
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep1")
    with wandb.init(mode="offline", dir=tmp_path) as trial:
        run = fit_in_a_thread("run")
        assert trial.summary["validation/bleu"] == read_json(run / "metrics.json")["validation"]["bleu"]
        trial.log({"mine": 1})
    assert [row.keys() & {"mine", "test/bleu"} for row in history_of(tmp_path)] == [{"test/bleu"}, {"mine"}]
