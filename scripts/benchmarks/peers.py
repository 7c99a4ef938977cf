"""Running the peers on a workload, which is the multi30k recipe's pairs as token ids, with some settings."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from measuring import HERE, PEERS, Finished, run_process

Workload = dict[str, Any]


def write_workload(corpus: str, scratch: Path, changes: dict[str, Any]) -> Workload:
    """Returns the recipe's settings with these changes, among which are either "steps" or "epochs"."""
    run_process(sys.executable, HERE / "workload.py", corpus, scratch, json.dumps(changes))
    return json.loads((scratch / "workload.json").read_bytes())


def train_marian(scratch: Path, attention: str, precision: str) -> Finished:
    return run_process(PEERS / "python", HERE / "marian_training.py", scratch, attention, precision)


def train_eole(scratch: Path, work: Workload, precision: str) -> Finished:
    """Eole gets our token ids, written as words, so that it spends no time on tokenizing."""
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
            "keep_checkpoint": int(work["translates"]),
            "save_checkpoint_steps": work["steps"],
            "batch_type": "tokens",
            "normalization": "tokens",
            "batch_size": work["batch_tokens"],
            "bucket_size": work["pairs"],
            "num_workers": 0,
            "compute_dtype": "bf16" if precision == "bfloat16" else "fp32",
            "self_attn_backend": "pytorch",
            "optim": "adamw",
            "learning_rate": work["learning_rate"],
            "weight_decay": work["weight_decay"],
            "adam_beta2": 0.98,
            "decay_method": "cosine",
            "warmup_steps": max(1, round(work["warmup_fraction"] * work["steps"])),
            "max_grad_norm": work["max_grad_norm"],
            "param_init_method": "normal",
            "param_init": work["init_std"],
            "dropout": [work["dropout"]],
            "attention_dropout": [0.0],
            "label_smoothing": work["label_smoothing"],
            "log_attention_entropy": False,
        },
    }
    (scratch / "eole.yaml").write_text(json.dumps(config), encoding="utf-8")
    shutil.rmtree(scratch / "eole", ignore_errors=True)
    return run_process(PEERS / "eole", "train", "--config", scratch / "eole.yaml")


def translate_with_eole(scratch: Path) -> None:
    run_process(
        PEERS / "eole", "predict", "--model_path", scratch / "eole", "--src", scratch / "validation.source",
        "--output", scratch / "translations", "--beam_size", 4, "--batch_size", 64, "--max_length", 80,
        "--compute_dtype", "fp32", "--self_attn_backend", "pytorch",
    )  # fmt: skip
