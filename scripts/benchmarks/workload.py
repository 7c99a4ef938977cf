"""Writes the multi30k recipe's settings, token ids and first batches, for the peers to train on."""

import json
import sys
from itertools import islice
from pathlib import Path

import torch
import yaml
from measuring import ROOT, SIZES

from transloom.corpus.corpus import load_corpus
from transloom.data.augmentation import Augmentation
from transloom.data.batching import TrainingBatches
from transloom.data.prepare import prepare
from transloom.data.settings import DataSettings
from transloom.training.hardware import fastest_precision


def main(corpus: str, size: str, window: int, windows: int, scratch: Path) -> None:
    recipe = yaml.safe_load((ROOT / "configs" / "multi30k.yaml").read_bytes())
    model, settings = recipe["model"] | SIZES[size], DataSettings(**recipe["data"] | {"corpus": corpus})
    data = prepare(load_corpus(corpus, settings)["train"], settings)
    batches = islice(
        TrainingBatches(data, Augmentation(data.vocabulary), settings.batch_tokens, seed=1), window * windows
    )
    work = model | {
        "vocab_size": len(data.vocabulary),
        "batch_tokens": settings.batch_tokens,
        "pairs": len(data.rows),
        "source_share": data.source_lengths.sum() / data.target_lengths.sum(),
        "precision": "bfloat16"
        if fastest_precision(torch.device("cpu"), model["d_model"]) == "bf16-mixed"
        else "float32",
        "window": window,
        "steps": window * windows,
        "batches": [[batch["source"].tolist(), batch["target"].tolist()] for batch in batches],
    }
    files = {
        "workload.json": [json.dumps(work)],
        "vocabulary": [f"{token_id}\t1" for token_id in range(4, len(data.vocabulary))],  # Eole adds four of its own
        "held_out.tsv": ["A dog.\tEin Hund."],  # the run's end is not timed, so it may as well be short
    }
    for side in ("source", "target"):
        files[f"ids.{side}"] = [" ".join(map(str, ids[:-1])) for ids in data.dataset[:][side]]
    for name, lines in files.items():
        (scratch / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), Path(sys.argv[5]))
