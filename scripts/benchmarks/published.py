"""Fine-tunes a model of OPUS-MT's size with default settings, and gives the time, the memory and BLEU."""

import json
import runpy
from argparse import Namespace
from pathlib import Path

from measuring import ROOT, TRANSLOOM, logged_rate, print_table, read_log, read_metrics, run_process

OPUS_MT_TOKENS, OPUS_MT_PIECES = 65_001, 32_000


def run(arguments: Namespace, scratch: Path) -> None:
    model = arguments.model or write_random_model(arguments.random_weights, scratch)
    run_dir = scratch / "run"
    flags = ["--trainer.precision", arguments.precision] if arguments.precision else []
    fit = run_process(
        *TRANSLOOM, "fit", "--model.init_from", model, "--data.corpus", arguments.corpus, "--data.source_lang", "en",
        "--data.target_lang", "zh", "--run_dir", run_dir, *flags,
    )  # fmt: skip
    print(fit.output)
    metrics = read_metrics(run_dir)
    row = [
        f"{metrics['parameters']:,}",
        metrics["steps"],
        f"{logged_rate(read_log(run_dir, 'train/tokens')):,.0f}",
        f"{fit.seconds / 60:.1f}",
        f"{fit.peak_megabytes:,.0f}",
        f"{metrics['before']['test']['bleu']:.2f}",
        f"{metrics['test']['bleu']:.2f}",
    ]
    header = ["Parameters", "Steps", "Target tokens a second", "Minutes", "Peak MB", "Test BLEU before", "After"]
    print_table("Fine-tuning", header, [row])


def write_random_model(corpora: list[str], scratch: Path) -> Path:
    """Random weights never end a sentence, so every translation runs to its length limit, which is the worst case."""
    pairs_file, folder = scratch / "pairs.jsonl", scratch / "opus-mt"
    run_process(*TRANSLOOM, "corpus", *corpora, "--source_lang", "en", "--target_lang", "zh", "--output", pairs_file)
    rows = [json.loads(line)["translation"] for line in pairs_file.read_bytes().splitlines()]
    marian = runpy.run_path(str(ROOT / "tests" / "marian.py"))
    pairs = [(row["en"], row["zh"]) for row in rows]
    tokenizer = marian["write_tokenizer"](folder, pairs, pieces=OPUS_MT_PIECES, tokens=OPUS_MT_TOKENS)
    return marian["write_model"](folder, marian["new_model"](tokenizer, **marian["OPUS_MT"]))
