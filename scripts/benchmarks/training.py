"""Target tokens a second in training, beside MarianMTModel under Seq2SeqTrainer, and Eole."""

import json
import re
import shutil
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

from measuring import (
    HERE,
    PEERS,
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
)  # fmt: skip

# Steps in a window, and windows. The first window is not timed.
WINDOWS = {"recipe": (10, 5), "base": (1, 4)}


def run(arguments: Namespace, scratch: Path) -> None:
    for size in arguments.sizes:
        window, windows = WINDOWS[size]
        run_process(sys.executable, HERE / "workload.py", arguments.corpus, size, window, windows, scratch)
        work = json.loads((scratch / "workload.json").read_bytes())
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
    )  # fmt: skip
    return Speed(logged_rate(read_log(run, "train/tokens")), finished.peak_megabytes)


def _marian(scratch: Path, attention: str, precision: str) -> Speed:
    finished = run_process(PEERS / "python", HERE / "marian_training.py", scratch, attention, precision)
    return Speed(float(re.findall(r"tokens a second: (\S+)", finished.output)[0]), finished.peak_megabytes)


def _eole(scratch: Path, work: dict[str, Any], precision: str) -> Speed:
    """On our token ids, written as words, so that it spends no time on tokenizing."""
    config = {
        "data": {"corpus_1": {"path_src": str(scratch / "ids.source"), "path_tgt": str(scratch / "ids.target")}},
        "src_vocab": str(scratch / "vocabulary"),
        "src_vocab_size": work["vocab_size"],
        "share_vocab": True,
        "vocab_size_multiple": 1,
        "report_every": work["window"],
        "seed": 1,
        "model": {
            "architecture": "transformer",
            "hidden_size": work["d_model"],
            "transformer_ff": work["d_ff"],
            "heads": work["num_heads"],
            "encoder": {"layers": work["encoder_layers"]},
            "decoder": {"layers": work["decoder_layers"]},
            "embeddings": {"word_vec_size": work["d_model"], "position_encoding_type": "SinusoidalInterleaved"},
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "generator_bias": False,
        },
        "training": {
            "model_path": str(scratch / "eole"),
            "train_steps": work["steps"],
            "keep_checkpoint": 0,
            "batch_type": "tokens",
            "normalization": "tokens",
            "batch_size": work["batch_tokens"],
            "bucket_size": work["pairs"],
            "num_workers": 0,
            "compute_dtype": "bf16" if precision == "bfloat16" else "fp32",
            "self_attn_backend": "pytorch",
            "optim": "adamw",
            "learning_rate": 1e-4,
            "max_grad_norm": 0,
            "param_init_method": "xavier_uniform",
            "dropout": [work["dropout"]],
            "attention_dropout": [0.0],
            "label_smoothing": work["label_smoothing"],
            "log_attention_entropy": False,
        },
    }
    (scratch / "eole.yaml").write_text(json.dumps(config), encoding="utf-8")
    finished = run_process(PEERS / "eole", "train", "--config", scratch / "eole.yaml")
    windows = re.findall(r"bsz: *\d+/ *(\d+)/.*?/ *(\d+) tok/s", finished.output)[1:]
    tokens, rates = zip(*(map(float, window) for window in windows), strict=True)
    return Speed(harmonic_mean(rates, tokens), finished.peak_megabytes)
