"""Seconds of training to a validation BLEU of 35 on Multi30k, beside MarianMTModel under Seq2SeqTrainer, and Eole."""

import json
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from measuring import TRANSLOOM, print_table, read_log, read_metrics, run_process
from peers import train_eole, train_marian, translate_with_eole, write_workload

# Each system's changes to the multi30k recipe, from the trials in docs/benchmarks.md. Try others with --changes.
_SHORT_RUN = {"batch_tokens": 1024, "dropout": 0.0, "weight_decay": 0.1}
SETTINGS: dict[str, dict[str, Any]] = {
    "Transloom": _SHORT_RUN | {"epochs": 2.3},
    "MarianMTModel": _SHORT_RUN
    | {"epochs": 4, "learning_rate": 0.003, "warmup_fraction": 0.25, "init_std": 0.03, "max_grad_norm": 1},
    # These epochs are a guess, since Eole has not been run to 35.
    "Eole": _SHORT_RUN
    | {"epochs": 6, "learning_rate": 0.002, "warmup_fraction": 0.15, "init_std": 0.05, "max_grad_norm": 1},
}


def run(arguments: Namespace, scratch: Path) -> None:
    systems = {"Transloom": _transloom, "MarianMTModel": _marian, "Eole": _eole}
    rows = []
    for name in arguments.systems:
        settings = SETTINGS[name] | json.loads(arguments.changes)
        seconds, bleu = systems[name](arguments.corpus, scratch, settings)
        rows.append([name, json.dumps(settings), f"{seconds:.0f}", f"{bleu:.2f}"])
    print_table("One run each", ["System", "Settings", "Seconds of training", "Validation BLEU"], rows)


def _transloom(corpus: str, scratch: Path, settings: dict[str, Any]) -> tuple[float, float]:
    """Like the peers, it trains on the pairs as they are, and is scored with its last weights."""
    work, run = write_workload(corpus, scratch, settings), scratch / "run"
    model = {name: value for name, value in settings.items() if name not in ("epochs", "batch_tokens")}
    run_process(
        *TRANSLOOM, "fit", "--config", "multi30k", "--data.corpus", corpus, "--run_dir", run,
        "--model", json.dumps(model), "--model.average_fraction", 0, "--trainer.max_steps", work["steps"],
        "--data.batch_tokens", work["batch_tokens"], "--data.noise_rate", 0, "--data.placeholder_rate", 0,
    )  # fmt: skip
    seconds, tokens = 0.0, 0.0
    for row in read_log(run, "train/tokens"):
        seconds += (row["train/tokens"] - tokens) / row["train/tokens_per_second"]
        tokens = row["train/tokens"]
    return seconds, read_metrics(run)["validation"]["bleu"]


def _marian(corpus: str, scratch: Path, settings: dict[str, Any]) -> tuple[float, float]:
    work = write_workload(corpus, scratch, settings | {"translates": True})
    output = train_marian(scratch, "eager", work["precision"]).output
    return float(re.findall(r"seconds: (\S+)", output)[0]), _bleu(scratch)


def _eole(corpus: str, scratch: Path, settings: dict[str, Any]) -> tuple[float, float]:
    work = write_workload(corpus, scratch, settings | {"translates": True})
    output = train_eole(scratch, work, work["precision"]).output
    translate_with_eole(scratch)
    return float(re.findall(r"tok/s; *(\d+) sec", output)[-1]), _bleu(scratch)


def _bleu(scratch: Path) -> float:
    """Scores the token ids that a peer has written."""
    from transloom.data.tokenizer import BpeVocabulary
    from transloom.evaluation.scores import corpus_scores

    vocabulary = BpeVocabulary((scratch / "tokenizer.json").read_text(encoding="utf-8"))
    lines, references = (
        (scratch / name).read_text(encoding="utf-8").splitlines() for name in ("translations", "validation.reference")
    )
    translations = [vocabulary.decode([int(word) for word in line.split() if word.isdigit()]) for line in lines]
    return corpus_scores(translations, [references], "de", None)["bleu"]
