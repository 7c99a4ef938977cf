"""Writes the multi30k recipe's settings, token ids and batches, for the peers to train on."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import yaml
from measuring import ROOT

from transloom.corpus.mixture import load_mixture
from transloom.data.augmentation import Augmentation
from transloom.data.batching import TrainingBatches
from transloom.data.prepare import prepare
from transloom.data.settings import DataSettings
from transloom.training.hardware import fastest_precision


def main(corpus: str, scratch: Path, changes: dict[str, Any]) -> None:
    recipe = yaml.safe_load((ROOT / "configs" / "multi30k.yaml").read_bytes())
    model, settings = recipe["model"] | changes, DataSettings(**recipe["data"] | {"corpus": corpus})
    mixture = load_mixture(settings)
    [(direction, splits)] = mixture.corpora.items()
    data = prepare(mixture, settings)
    batch_tokens = changes.get("batch_tokens", settings.batch_tokens)
    loader = TrainingBatches(data, {direction: Augmentation(data.vocabulary)}, batch_tokens, seed=1)
    steps = changes.get("steps") or round(changes["epochs"] * len(loader))
    batches = []
    for step in range(steps):
        epoch, index = divmod(step, len(loader))
        loader.set_epoch(epoch)
        batches.append(loader[index])

    has_bf16 = fastest_precision(torch.device("cpu"), model["d_model"]) == "bf16-mixed"
    sources, references = splits["validation"].texts()
    work = {
        "vocab_size": len(data.vocabulary),
        "batch_tokens": batch_tokens,
        "pairs": len(data.rows),
        "source_share": data.source_lengths.sum() / data.target_lengths.sum(),
        "precision": "bfloat16" if has_bf16 else "float32",
        "steps": steps,
        "window": steps,
        "max_grad_norm": 0,
        "init_std": 0.02,
        "translates": False,  # whether the peer also translates the validation split, into the file "translations"
        "batches": [[batch["source"].tolist(), batch["target"].tolist()] for batch in batches],
    } | model
    files = {
        "workload.json": [json.dumps(work)],
        "vocabulary": [f"{token_id}\t1" for token_id in range(4, len(data.vocabulary))],  # Eole adds four of its own
        "held_out.tsv": ["A dog.\tEin Hund."],  # the run's end is not timed, so it may as well be short
        "tokenizer.json": [data.vocabulary.serialized],
        "validation.source": [" ".join(map(str, ids[:-1])) for ids in data.vocabulary.encode(sources)],
        "validation.reference": references,
    }
    for side in ("source", "target"):
        files[f"ids.{side}"] = [" ".join(map(str, ids[:-1])) for ids in data.dataset[:][side]]
    for name, lines in files.items():
        (scratch / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3]))
