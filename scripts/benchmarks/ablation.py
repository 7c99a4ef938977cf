"""What each piece of training is worth: validation BLEU with and without it, over two seeds, on part of Multi30k."""

import sys
from argparse import Namespace
from pathlib import Path
from statistics import mean

from measuring import TRANSLOOM, print_table, read_log, read_metrics, run_process

SEEDS = (1, 2)
CHANGES = {
    "None": "",
    "AdamW in place of Muon": "--model.optimizer adamw --model.learning_rate 0.003",
    "With the consistency loss": "--data.consistency 2",
}


def run(arguments: Namespace, scratch: Path) -> None:
    fit = [
        *TRANSLOOM, "fit", "--data.corpus", arguments.corpus, "--data.source_lang", "en", "--data.target_lang", "de",
        "--data.max_pairs", arguments.pairs, "--trainer.max_epochs", arguments.epochs,
        "--trainer.check_val_every_n_epoch", arguments.epochs,
    ]  # fmt: skip
    scores: dict[str, list[float]] = {}
    for seed in SEEDS:
        for name, flags in CHANGES.items():
            folder = scratch / f"{name} {seed}"
            run_process(*fit, *flags.split(), "--seed_everything", seed, "--run_dir", folder)
            bleu = read_metrics(folder)["validation"]["bleu"]
            print(f"  {name}, seed {seed}: {bleu:.2f}", file=sys.stderr)
            scores.setdefault(name, []).append(bleu)
    scores["No averaging"] = [_last_weights_bleu(scratch / f"None {seed}") for seed in SEEDS]
    rows = [
        [name, *(f"{bleu:.2f}" for bleu in bleus), f"{mean(bleus) - mean(scores['None']):+.2f}"]
        for name, bleus in scores.items()
    ]
    header = ["Change", *(f"Seed {seed}" for seed in SEEDS), "Mean difference"]
    print_table(f"Validation BLEU after {arguments.epochs} epochs of {arguments.pairs:,} pairs", header, rows)


def _last_weights_bleu(run: Path) -> float:
    return read_log(run, "validation/bleu")[-1]["validation/bleu"]
