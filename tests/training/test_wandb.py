import shlex
from pathlib import Path

import pytest
import yaml
from support import ROOT, logged_rows, read_json, transloom
from wandb_records import history_of, of_kind, records_of, values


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
