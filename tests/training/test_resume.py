"""An interrupted run ends exactly where an undisturbed one does."""

import os
import shlex
import shutil
import signal

import pytest
import torch
from support import (
    exported_weights,
    logged_rows,
    read_json,
    read_lines,
    refusal,
    tiny_fit_arguments,
    transloom,
    write_lines,
)
from wandb_records import history_of, of_kind, records_of

from transloom import TranslationModule, fit
from transloom.storage.run_folder import RunFolder

if os.name == "nt":
    pytest.skip("needs POSIX signals", allow_module_level=True)

from interruptions import fit_in_a_process

pytestmark = pytest.mark.slow

STEP = "transloom.training.optimizer.MuonAdamW._adamw"  # twice a step, between the halves of an update
MOMENTS = {
    "preparation": ("transloom.training.start.prepare", 1),
    "setting up the folder": ("transloom.storage.run_folder.RunFolder.write_split", 1),
    "first step": (STEP, 1),
    "later step": (STEP, 2 * 12 + 1),
    "validation": ("transloom.training.module.TranslationModule.validation_step", 1),
    "half a save": ("torch.save", 2),
    "between best and last": ("transloom.training.run.checkpointer.write_checkpoint", 3),
    "averaging": ("transloom.training.module.TranslationModule.assess", 1),
    "half an export": ("transloom.storage.hub_folder.model_card", 1),
    "after the export": ("transloom.training.run.finish.write_hub_folder", 1),
}


@pytest.fixture(scope="module")
def command(tiny_corpus):
    return [*tiny_fit_arguments(tiny_corpus), "--checkpoint_every_n_steps", 3, "--trainer.log_every_n_steps", 2]


@pytest.fixture(scope="module")
def undisturbed(command, tmp_path_factory):
    run = tmp_path_factory.mktemp("undisturbed")
    transloom(*command, "--run_dir", run)
    return run


@pytest.fixture(scope="module")
def stopped_original(command, tmp_path_factory):
    run = tmp_path_factory.mktemp("stopped")
    fit_in_a_process([*command, "--run_dir", run], signal.SIGTERM, MOMENTS["later step"])
    return run


@pytest.fixture
def stopped(stopped_original, tmp_path):
    """A run that stopped after step 13, in its second epoch."""
    return shutil.copytree(stopped_original, tmp_path / "run")


def assert_same_run(run, other):
    assert exported_weights(run) == exported_weights(other)
    assert read_json(run / "metrics.json") == read_json(other / "metrics.json")
    for row, expected in zip(logged_rows(run), logged_rows(other), strict=True):
        assert row | {"train/tokens_per_second": 0} == pytest.approx(expected | {"train/tokens_per_second": 0})
    assert not list(run.rglob(".draft*"))


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_at_any_moment_changes_nothing(name, moment, command, undisturbed, tmp_path):
    number, command = signal.Signals[name], [*command, "--run_dir", tmp_path]
    first = fit_in_a_process(command, number, MOMENTS[moment])
    assert first.code == (-number if name == "SIGKILL" else 128 + number), first.err
    second = transloom(*command)
    if name != "SIGKILL":
        assert shlex.join(["transloom", *map(str, command)]) in first.err
    if moment == "later step":
        assert f"Resuming from step {12 if name == 'SIGKILL' else 13}" in second.err
    assert_same_run(tmp_path, undisturbed)


@pytest.mark.parametrize(
    "flags",
    [
        ["--trainer.accumulate_grad_batches", 2, "--trainer.limit_train_batches", 4, "--model.optimizer", "adamw"],
        ["--trainer.val_check_interval", 2, "--trainer.gradient_clip_val", 1],
        ["--trainer.max_steps", 5, "--trainer.check_val_every_n_epoch", "null", "--trainer.val_check_interval", 2],
        ["--trainer.max_epochs", 6, "--model.patience", 1, "--model.learning_rate", 1e-30],
        ["--trainer.max_epochs", 2, "--data.consistency", 3],
    ],
    ids=["accumulation", "validation within epochs", "validation across epochs", "early stop", "consistency"],
)  # fmt: skip
def test_a_run_can_stop_after_every_single_step(flags, command, tmp_path):
    command = [*command, "--trainer.limit_train_batches", 3, *flags]
    transloom(*command, "--run_dir", tmp_path / "whole")
    for _ in range(read_json(tmp_path / "whole" / "metrics.json")["steps"]):
        result = fit_in_a_process([*command, "--run_dir", tmp_path / "pieces"], signal.SIGTERM, (STEP, 1))
        assert result.code == 143, result.err
    transloom(*command, "--run_dir", tmp_path / "pieces")
    assert_same_run(tmp_path / "pieces", tmp_path / "whole")


def test_wandb_goes_on_as_one_run_with_each_step_once(command, undisturbed, tmp_path):
    command = [*command, "--wandb", "offline", "--run_dir", tmp_path]
    fit_in_a_process(command, signal.SIGKILL, (STEP, 2 * 14 + 1))
    [before] = tmp_path.glob("wandb/*/*.wandb")
    transloom(*command)
    assert [path.name for path in tmp_path.glob("wandb/*/*.wandb")] == [before.name]
    history, expected = history_of(tmp_path), logged_rows(undisturbed)
    assert [row["_step"] for row in history] == [row["step"] for row in expected]
    assert [row["train/loss"] for row in history] == pytest.approx([row["train/loss"] for row in expected])


@pytest.mark.parametrize(
    ("flag", "value", "named"),
    [
        ("--model.learning_rate", 0.001, "was 0.005, is now 0.001"),
        ("--trainer.max_epochs", 3, "was 2, is now 3"),
        ("--data.max_pairs", 9, "was None, is now 9"),
        ("--trainer.max_epochs", "null", "was 2, is now None"),
        ("--seed_everything", 2, "was 1, is now 2"),
        ("--data.batch_tokens", 256, "was 512, is now 256"),
        ("--trainer.devices", 2, "was 1, is now 2"),
    ],
)
def test_a_changed_setting_is_refused_by_name(flag, value, named, command, stopped):
    before = contents(stopped)
    assert f"{flag}: {named}" in refusal(*command, flag, value, "--run_dir", stopped)
    assert contents(stopped) == before


def test_a_corpus_may_move_but_not_change(command, stopped, undisturbed, tiny_corpus, tmp_path):
    moved = shutil.copytree(tiny_corpus, tmp_path / "moved")
    command, lines = [*command, "--data.corpus", moved, "--run_dir", stopped], read_lines(moved / "train.tsv")
    write_lines(moved / "train.tsv", [lines[0] + "！", *lines[1:]])
    assert f"is now {moved}, which differs" in refusal(*command)
    write_lines(moved / "train.tsv", lines)
    transloom(*command, "--checkpoint_every_n_steps", 100)
    assert_same_run(stopped, undisturbed)


def test_a_run_needs_neither_its_corpus_nor_its_flags_nor_the_same_rules(command, undisturbed, tiny_corpus, tmp_path):
    corpus, run = shutil.copytree(tiny_corpus, tmp_path / "own" / tiny_corpus.name), tmp_path / "run"
    fit_in_a_process([*command, "--data.corpus", corpus, "--run_dir", run], signal.SIGTERM, MOMENTS["later step"])
    write_lines(corpus / "test.tsv", ["Hello.\t你好。"])
    assert "test.tsv was edited" in refusal("fit", "--run_dir", run)
    (corpus / "test.tsv").rename(corpus / "train2.tsv")
    assert "train2.tsv was edited or added" in refusal("fit", "--run_dir", run)
    shutil.rmtree(corpus)
    transloom("fit", "--run_dir", run)
    assert_same_run(run, undisturbed)
    assert not (run / "splits" / "train_ids.arrow").exists()
    assert "is finished" in transloom(*command, "--data.corpus", corpus, "--run_dir", run).err


def test_resuming_keeps_the_users_own_files(command, stopped):
    mine = [write_lines(stopped / name, ["mine"]) for name in ("model/notes.txt", ".draft-chapter/text")]
    transloom(*command, "--wandb", "offline", "--run_dir", stopped)
    assert all(read_lines(path) == ["mine"] for path in mine) and (stopped / "model" / "config.json").exists()
    [model] = [artifact for artifact in of_kind(records_of(stopped), "artifact") if artifact.type == "model"]
    assert "notes.txt" not in [entry.path for entry in model.manifest.contents]


def test_a_fine_tuned_run_resumes_exactly_without_its_base(command, trained, tmp_path):
    base = shutil.copytree(trained.run, tmp_path / "base")
    command = [*command, "--model.init_from", base, "--model.learning_rate", 0.001]
    transloom(*command, "--run_dir", tmp_path / "whole")
    fit_in_a_process([*command, "--run_dir", tmp_path / "pieces"], signal.SIGKILL, MOMENTS["first step"])
    fit_in_a_process([*command, "--run_dir", tmp_path / "pieces"], signal.SIGTERM, (STEP, 5))
    shutil.rmtree(base)
    assert "Resuming from step 3" in transloom(*command, "--run_dir", tmp_path / "pieces").err
    assert_same_run(tmp_path / "pieces", tmp_path / "whole")


def test_a_finished_run_says_so_and_changes_nothing(command, undisturbed):
    before = contents(undisturbed)
    assert "is finished" in transloom(*command, "--run_dir", undisturbed).err
    assert contents(undisturbed) == before


def test_a_second_process_is_refused(command, stopped):
    with RunFolder(stopped).locked():
        result = fit_in_a_process([*command, "--run_dir", stopped])
    assert result.code == 2 and "Another process is training" in result.err


def test_a_write_that_fails_halfway_leaves_the_last_checkpoint_whole(command, stopped, undisturbed):
    before = contents(stopped / "checkpoints")
    result = fit_in_a_process([*command, "--run_dir", stopped], max_file_bytes=min(map(len, before.values())) // 2)
    assert result.code == 2 and "its disk has room" in result.err and "Traceback" not in result.err
    assert contents(stopped / "checkpoints") == before
    transloom(*command, "--run_dir", stopped)
    assert_same_run(stopped, undisturbed)


def test_a_folder_that_cannot_be_written_is_an_error(command, tmp_path):
    assert "is writable" in refusal(*command, "--run_dir", write_lines(tmp_path / "file", []) / "run")


@pytest.mark.parametrize("damage", ["cut short", "flipped byte"])
def test_a_damaged_checkpoint_gets_a_way_on(damage, command, stopped, undisturbed):
    last = stopped / "checkpoints" / "last.ckpt"
    content = bytearray(last.read_bytes())
    content[len(content) // 2] ^= 1
    last.write_bytes(content[:5000] if damage == "cut short" else content)
    assert f"{last} is cut short, damaged" in refusal(*command, "--run_dir", stopped)
    last.unlink()
    assert "Resuming" in transloom(*command, "--run_dir", stopped).err
    assert_same_run(stopped, undisturbed)


def test_divergence_stops_the_run_and_is_never_saved(command, tmp_path):
    flags = ["--model.learning_rate", 1e8, "--checkpoint_every_n_steps", 1, "--trainer.log_every_n_steps", 100]
    assert "lower --model.learning_rate" in refusal(*command, *flags, "--run_dir", tmp_path)
    weights = torch.load(tmp_path / "checkpoints" / "last.ckpt")["state_dict"]
    assert all(weight.isfinite().all() for weight in weights.values()) and not (tmp_path / "model").exists()


def test_an_unfinished_run_can_be_exported(stopped, tmp_path):
    assert "transloom export" in refusal("translate", stopped)
    transloom("export", stopped, tmp_path / "out")
    assert transloom("translate", tmp_path / "out", stdin="I love you.\n").out.count("\n") == 1


def test_junk_in_the_log_does_not_keep_a_run_from_resuming(stopped_original, undisturbed, tmp_path):
    run = shutil.copytree(stopped_original, tmp_path / "run")
    with (run / "metrics.csv").open("ab") as log:
        log.write(b"\xff\xfe\0junk,\n")
    transloom("fit", "--run_dir", run)
    assert exported_weights(run) == exported_weights(undisturbed)
    assert [row["step"] for row in logged_rows(run)] == [row["step"] for row in logged_rows(undisturbed)]


def test_in_python_a_signal_raises_and_does_not_exit(stopped_original, tmp_path, monkeypatch):
    run = shutil.copytree(stopped_original, tmp_path / "run")
    monkeypatch.setattr(TranslationModule, "on_before_optimizer_step", lambda *_: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(KeyboardInterrupt, match="call fit again with run_dir="):
        fit(run_dir=run)
