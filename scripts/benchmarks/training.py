"""Target tokens a second in training, beside MarianMTModel under Seq2SeqTrainer, and Eole."""

import re
import shutil
from argparse import Namespace
from functools import partial
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

from measuring import (
    SIZES,
    TRANSLOOM,
    Speed,
    fastest,
    in_turn,
    logged_rate,
    matrix_product_rate,
    median_rate,
    multiplications,
    print_table,
    rate_cells,
    read_log,
    run_process,
)
from peers import train_eole, train_marian, write_workload

# Steps in a window, and windows. The first window is not timed.
WINDOWS = {"recipe": (10, 5), "base": (1, 4)}


def run(arguments: Namespace, scratch: Path) -> None:
    for size in arguments.sizes:
        window, windows = WINDOWS[size]
        changes = SIZES[size] | {"window": window, "steps": window * windows, "learning_rate": 1e-4}
        if arguments.float32:
            changes["precision"] = "float32"
        work = write_workload(arguments.corpus, scratch, changes)
        precisions = sorted({"float32", work["precision"]})
        marian = {
            f"MarianMTModel ({attention}, {precision})": partial(_marian, scratch, attention, precision)
            for attention in ("eager", "sdpa")
            for precision in precisions
        }
        eole = {f"Eole ({precision})": partial(_eole, scratch, work, precision) for precision in precisions}
        ours = f"Transloom ({work['precision']})"
        systems = {ours: partial(_transloom, scratch, work, arguments.corpus, size)} | fastest(marian) | fastest(eole)
        results = in_turn(systems, arguments.rounds)
        rows = [
            [name, *rate_cells(speeds), f"{median_rate(results[ours]) / median_rate(speeds):.2f}"]
            for name, speeds in results.items()
        ]
        header = ["System", "Target tokens a second", "Range", "Peak MB", "Transloom's lead"]
        print_table(f"Training, {size} size, median of {arguments.rounds} rounds", header, rows)
        source, target = multiplications(work)
        flops, rate = 6 * (source * work["source_share"] + target), matrix_product_rate(work["precision"])
        print(
            f"\nLimit: {rate / 1e9:.0f} GFLOP/s over {flops / 1e6:.1f} MFLOP a token is {rate / flops:,.0f} a second."
        )


def _transloom(scratch: Path, work: dict[str, Any], corpus: str, size: str) -> Speed:
    run = scratch / "run"
    shutil.rmtree(run, ignore_errors=True)
    flags = [word for name, value in SIZES[size].items() for word in (f"--model.{name}", value)]
    finished = run_process(
        *TRANSLOOM, "fit", "--config", "multi30k", "--data.corpus", corpus, "--run_dir", run, *flags,
        "--data.validation", scratch / "held_out.tsv", "--data.test", scratch / "held_out.tsv",
        "--trainer.max_steps", work["steps"], "--trainer.log_every_n_steps", work["window"],
        "--trainer.precision", "32-true" if work["precision"] == "float32" else "bf16-mixed",
    )  # fmt: skip
    return Speed(logged_rate(read_log(run, "train/tokens")), finished.peak_megabytes)


def _marian(scratch: Path, attention: str, precision: str) -> Speed:
    finished = train_marian(scratch, attention, precision)
    return Speed(float(re.findall(r"tokens a second: (\S+)", finished.output)[0]), finished.peak_megabytes)


def _eole(scratch: Path, work: dict[str, Any], precision: str) -> Speed:
    finished = train_eole(scratch, work, precision)
    windows = re.findall(r"bsz: *\d+/ *(\d+)/.*?/ *(\d+) tok/s", finished.output)[1:]
    tokens, rates = zip(*(map(float, window) for window in windows), strict=True)
    return Speed(harmonic_mean(rates, tokens), finished.peak_megabytes)
