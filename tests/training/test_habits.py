"""What someone who knows Lightning expects of `fit`, as a command and from Python."""

import csv
import sys
from pathlib import Path

import datasets
import pandas as pd
import pytest
import torch
import yaml
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import EarlyStopping, LambdaCallback, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from support import (
    COMMAND,
    TINY_DATA,
    TINY_MODEL,
    exported_weights,
    logged_rows,
    process,
    read_json,
    read_lines,
    refusal,
    transloom,
)
from wandb_records import history_of

from transloom import fit
from transloom.common.errors import InputError
from transloom.corpus.corpus import cleaned_splits
from transloom.corpus.in_memory import with_named_corpora
from transloom.corpus.settings import CorpusSettings


@pytest.fixture
def tiny(tiny_corpus, tmp_path, monkeypatch):
    """Calls `fit` with tiny settings."""
    monkeypatch.chdir(tmp_path)

    def run(corpus=tiny_corpus, wandb="disabled", run_dir=None, **trainer):
        data = TINY_DATA | {"corpus": corpus}
        return fit(data=data, model=TINY_MODEL, trainer={"max_steps": 4} | trainer, wandb=wandb, run_dir=run_dir)

    return run


class LogsItsOwn(Callback):
    def on_train_batch_end(self, trainer, module, *_):
        module.log("my/x", 10.0 * trainer.global_step)

    def on_validation_epoch_end(self, trainer, module):
        module.log("my, own", 0.5)


@pytest.mark.slow
def test_a_callbacks_metrics_are_logged_at_our_steps(tiny):
    run = tiny(wandb="offline", callbacks=[LogsItsOwn()], log_every_n_steps=2, val_check_interval=2)
    rows = logged_rows(run)
    assert [(row["step"], row["my/x"], row["my, own"]) for row in rows] == [(2, 20, 0.5), (4, 40, 0.5)]
    assert all("train/loss" in row and 0 < row["epoch"] < 1 for row in rows)
    assert [(row["_step"], row["my/x"]) for row in history_of(run)] == [(2, 20), (4, 40)]


def test_a_fraction_of_an_epoch_never_validates_within_an_update(tiny):
    batches_done = []
    note = LambdaCallback(on_validation_start=lambda trainer, _: batches_done.append(trainer.fit_loop.batch_idx + 1))
    tiny(callbacks=[note], limit_train_batches=8, accumulate_grad_batches=2, val_check_interval=0.4)
    assert batches_done[-2:] == [4, 8]


@pytest.mark.slow
@pytest.mark.parametrize("every_n_epochs", [1, 9])
def test_callbacks_see_a_validation_within_the_first_epoch(every_n_epochs, tiny):
    saver, stopper = ModelCheckpoint(monitor="validation/loss"), EarlyStopping("validation/loss")
    run = tiny(callbacks=[saver, stopper], check_val_every_n_epoch=every_n_epochs)
    [row] = [row for row in logged_rows(run) if "validation/loss" in row]
    assert float(saver.best_model_score) == float(stopper.best_score) == pytest.approx(row["validation/loss"])
    assert torch.load(saver.best_model_path)["global_step"] == 4


@pytest.mark.slow
def test_a_logger_of_ones_own_gets_hyperparameters_and_the_test_score(tiny):
    logger = CSVLogger("logs")
    run, folder = tiny(logger=logger), Path(logger.log_dir)
    hyperparameters = yaml.safe_load((folder / "hparams.yaml").read_bytes())
    assert [hyperparameters[name] for name in ("d_model", "learning_rate", "batch_tokens")] == [16, 0.005, 512]
    last_row = list(csv.DictReader(read_lines(folder / "metrics.csv")))[-1]
    assert float(last_row["test/chrf"]) == read_json(run / "metrics.json")["test"]["chrf"]


def test_a_profiler_prints_its_report(tiny_fit, tmp_path):
    flags = ["--trainer.profiler", "simple", "--trainer.max_steps", 2, "--run_dir", tmp_path]
    assert "training_step" in process(*COMMAND, *tiny_fit, *flags).err


def test_a_fast_dev_run_writes_nothing(tiny_fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "no run is written" in transloom(*tiny_fit, "--trainer.fast_dev_run", "true").out
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("batches", [2, 0.2])
def test_overfitting_repeats_the_same_batches(batches, tiny):
    class Sources(Callback):
        by_epoch = [[], [], []]  # noqa: RUF012

        def on_train_batch_start(self, trainer, module, batch, _):
            self.by_epoch[trainer.current_epoch].append(batch["source"].tolist())

    tiny(overfit_batches=batches, max_steps=-1, max_epochs=3, callbacks=[Sources()])
    first, second, third = Sources.by_epoch
    assert 1 <= len(first) <= 2 and first == second == third


@pytest.mark.parametrize("flag", ["--optimizer", "--lr_scheduler", "--optimizer.lr"])
def test_lightnings_optimizer_flags_point_to_ours(flag):
    message = refusal("fit", flag, "Adam")
    assert "--model.learning_rate" in message and "configure_optimizers" in message


def test_the_help_leads_with_our_flags_and_has_them_all():
    lines = transloom("fit", "--help").out.splitlines()
    flags = [line.split()[0] for line in lines if line.startswith("  --")]
    assert flags[0] == "--data.corpus" and len(lines) < 150
    config = yaml.safe_load(transloom("fit", "--print_config").out)
    ours = {f"--{section}.{name}" for section in ("data", "model") for name in config[section]}
    assert ours <= set(flags)
    trainers = {flag.removeprefix("--trainer.") for flag in flags if flag.startswith("--trainer.")}
    assert trainers - set(config["trainer"]) == {"NAME"}


PAIRS = [("A dog runs.", "Ein Hund läuft."), ("It is 007.", 'Es ist "007".'), ("NA", "k. A.")]
RECORDS = [{"en": source, "de": target} for source, target in PAIRS]


def read(corpus):
    settings = CorpusSettings(source_lang="en", target_lang="de")
    splits = cleaned_splits(with_named_corpora({"corpus": corpus})["corpus"], settings)
    return {name: list(zip(*split.texts(), strict=True)) for name, split in splits.items()}


@pytest.mark.parametrize(
    "make",
    [
        lambda: PAIRS,
        lambda: iter(PAIRS),
        lambda: RECORDS,
        lambda: pd.DataFrame(PAIRS),
        lambda: pd.DataFrame(PAIRS).to_numpy(),
        lambda: pd.DataFrame([*RECORDS, {"en": "No translation."}]).assign(added=pd.Timestamp(0))[
            ["added", "de", "en"]
        ],
        lambda: datasets.Dataset.from_list(RECORDS),
        lambda: datasets.Dataset.from_list([{"translation": record} for record in RECORDS]).with_format("numpy"),
        lambda: datasets.Dataset.from_list([{"en": "No.", "de": "Nein."}, *RECORDS[::-1]]).select([3, 2, 1]),
        lambda: datasets.Dataset.from_list(RECORDS).to_iterable_dataset(),
        lambda: [datasets.Dataset.from_list(RECORDS[:1]), pd.DataFrame(RECORDS[1:])],
    ],
)
def test_a_corpus_in_memory_gives_its_pairs(make):
    assert read(make()) == {"train": PAIRS}


def test_a_dataset_dict_keeps_its_splits():
    splits = {"train": RECORDS[:2], "test": RECORDS[2:]}
    corpus = datasets.DatasetDict({name: datasets.Dataset.from_list(rows) for name, rows in splits.items()})
    assert read(corpus) == {"train": PAIRS[:2], "test": PAIRS[2:]}


@pytest.mark.parametrize(
    ("corpus", "cause"),
    [(7, "not int"), ({"en": ["A dog."], "de": ["Ein Hund."]}, "zip"), ([("A dog.", "Ein Hund."), "x"], "Item 2")],
)
def test_what_is_no_corpus_is_refused(corpus, cause):
    with pytest.raises(InputError, match=cause):
        read(corpus)


@pytest.mark.slow
def test_pairs_in_memory_train_as_their_file_does_and_stay_private(tiny, tiny_corpus):
    file = tiny_corpus / "train.tsv"
    pairs = [line.split("\t") for line in read_lines(file)]
    run = tiny(pairs, run_dir="run")
    assert exported_weights(run) == exported_weights(tiny(file))
    assert sys.platform == "win32" or not (run / "splits" / "test.jsonl").stat().st_mode & 0o077
    assert tiny(pairs, run_dir="run") == run
    with pytest.raises(InputError, match="different run"):
        tiny(pairs[1:], run_dir="run")


TWO_CALLS = """
import lightning, transloom

class Marks(lightning.Callback):
    def on_train_batch_end(self, trainer, module, *_):
        module.log("processes", float(trainer.world_size))

for steps in (2, 3):
    trainer = {{"devices": 2, "max_steps": steps, "callbacks": [Marks()]}}
    run = transloom.fit(data={data}, model={model}, trainer=trainer, wandb="disabled", run_dir={run_dir})
    print("translated", len(transloom.Translator.from_pretrained(run).translate(["I love you."])), flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("torchrun", [False, True])
def test_a_script_may_fit_twice_in_two_processes_and_load_each_model(torchrun, tiny_corpus, tmp_path):
    data, run_dir = TINY_DATA | {"corpus": str(tiny_corpus)}, "f'runs/{steps}'" if torchrun else None
    (tmp_path / "script.py").write_text(
        TWO_CALLS.format(data=data, model=TINY_MODEL, run_dir=run_dir), encoding="utf-8"
    )
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local_addr", "127.0.0.1", "--nproc_per_node", 2]
    result = process(sys.executable, *(launcher if torchrun else []), "script.py", cwd=tmp_path)
    assert result.out.count("translated") == (4 if torchrun else 2)
    last_rows = [logged_rows(run)[-1] for run in (tmp_path / "runs").iterdir()]
    assert sorted((row["step"], row["processes"]) for row in last_rows) == [(2, 2), (3, 2)]


@pytest.mark.slow
def test_a_mistake_in_another_process_is_raised_in_the_caller(tiny):
    with pytest.raises(InputError, match="Found no file or folder missing"):
        tiny("missing.tsv", devices=2)
