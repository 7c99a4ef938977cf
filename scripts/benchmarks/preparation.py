"""Time and memory of `fit` up to its first step, for millions of synthetic pairs, cold and cached."""

import os
import random
import shutil
import string
from argparse import Namespace
from itertools import accumulate
from pathlib import Path

from measuring import TRANSLOOM, print_table, run_process

WORDS = 200_000


def run(arguments: Namespace, scratch: Path) -> None:
    os.environ["HF_DATASETS_CACHE"] = str(scratch / "cache")
    rows = []
    for count in arguments.pairs:
        corpus = scratch / "pairs.tsv"
        _write_corpus(corpus, count)
        rows.append([f"{count:,}", f"{corpus.stat().st_size / 1e6:,.0f}"])
        for _ in ("cold", "cached"):
            shutil.rmtree(scratch / "run", ignore_errors=True)
            finished = run_process(
                *TRANSLOOM, "fit", "--data.corpus", corpus, "--data.source_lang", "en", "--data.target_lang", "zh",
                "--run_dir", scratch / "run", "--wandb", "disabled", until="Training ",
            )  # fmt: skip
            rows[-1] += [f"{finished.seconds:.0f}", f"{finished.peak_megabytes:,.0f}"]
    header = ["Pairs", "File, MB", "First run, seconds", "Peak MB", "Second run, seconds", "Peak MB"]
    print_table("Preparation", header, rows)


def _write_corpus(path: Path, count: int) -> None:
    """Sentences of 5 to 30 made-up words, which are as unevenly common as real ones (Zipf's law)."""
    rng, characters = random.Random(count), [chr(0x4E00 + offset) for offset in range(4000)]
    words = [
        ("".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))), "".join(rng.choices(characters, k=2)))
        for _ in range(WORDS)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))
    with path.open("w", encoding="utf-8") as file:
        for _ in range(count):
            english, chinese = zip(*rng.choices(words, cum_weights=weights, k=rng.randint(5, 30)), strict=True)
            file.write(f"{' '.join(english).capitalize()}.\t{''.join(chinese)}。\n")
