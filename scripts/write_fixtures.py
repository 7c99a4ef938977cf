"""Writes a stored format's fixture with the installed code: `python scripts/write_fixtures.py FOLDER`.

FOLDER gets toy corpora, runs that were stopped near their end, a finished run and each export. recorded.json holds
what the same runs gave when left undisturbed. A released format's fixture is never written again.
"""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from interruptions import fit_in_a_process
from support import read_json, read_lines, transloom, write_lines

from transloom.corpus.toy import toy_corpus

COMMON = [
    "--data.source_lang=en",
    "--data.target_lang=zh",
    "--model.beam_size=2",
    "--trainer.check_val_every_n_epoch=1000",
    "--wandb=disabled",
]
TINY = [
    "--data.vocab_size=420",
    "--model.d_model=8",
    "--model.d_ff=16",
    "--model.num_heads=2",
    "--model.encoder_layers=1",
    "--model.decoder_layers=1",
]
# For each run: the step after which it is stopped, and its flags.
RUNS = {
    "finished": (
        None,
        [*TINY, "--data.corpus=corpora/pairs.tsv", "--model.learning_rate=0.03", "--trainer.max_steps=300"],
    ),
    "automatic": (20, [*TINY, "--data.corpus=corpora/pairs.tsv"]),
    "timed": (20, [*TINY, "--data.corpus=corpora/pairs.tsv", "--trainer.max_time=00:00:00:03"]),
    "tuned": (20, ["--model.init_from=runs/finished", "--data.corpus=corpora/more.tsv"]),
    "faulty": (20, [*TINY, "--data.corpus=corpora/faulty"]),
}


def write_corpora() -> None:
    pairs = toy_corpus()["train"]
    rows = ["\t".join(pair) for pair in pairs[:160]]
    write_lines(Path("corpora/pairs.tsv"), rows[:80])
    write_lines(Path("corpora/more.tsv"), rows[60:120])
    # Its training pairs have the target first, and repeat its test pairs.
    swapped = [f"{chinese}\t{english}" for english, chinese in pairs[120:160]]
    write_lines(Path("corpora/faulty/train.tsv"), swapped)
    write_lines(Path("corpora/faulty/test.tsv"), swapped[:4])


def write_run(name: str, stop: int | None, flags: list[str]) -> dict[str, object]:
    run = Path("runs") / name
    command = ["fit", *COMMON, *flags, "--run_dir", run]
    transloom(*command)
    metrics = read_json(run / "metrics.json")
    recorded = {
        "stopped_at": stop,
        "steps": metrics["steps"],
        "loss": metrics["validation"]["loss"],
        "translations": read_lines(run / "test_translations.txt"),
    }
    if stop:
        shutil.rmtree(run)
        # The steps that a time budget is measured with do not call this.
        moment = ("transloom.training.run.checkpointer.Checkpointer.on_train_batch_start", stop)
        stopped = fit_in_a_process(command, signal.SIGTERM, moment)
        assert stopped.code == 128 + signal.SIGTERM, stopped.err
    (run / ".lock").unlink(missing_ok=True)
    return recorded


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    os.chdir(folder)
    write_corpora()
    recorded = {name: write_run(name, *plan) for name, plan in RUNS.items()}
    for name in ("hub", "stock", "ctranslate2"):
        transloom("export", "runs/finished", f"exports/{name}", "--format", name)
    Path("recorded.json").write_text(json.dumps(recorded, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
