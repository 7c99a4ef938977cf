"""Time and memory of `fit` up to its first step, for millions of synthetic pairs, cold and cached."""

import os
import random
import shutil
import string
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path

import psutil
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
            with _sampling_memory() as totals:
                finished = run_process(
                    *TRANSLOOM, "fit", "--data.corpus", corpus, "--data.source_lang", "en", "--data.target_lang", "zh",
                    "--run_dir", scratch / "run", "--wandb", "disabled", until="Training  ",
                )  # fmt: skip
            rows[-1] += [f"{finished.seconds:.0f}", f"{max(finished.peak_megabytes, *totals):,.0f}"]
    header = ["Pairs", "File, MB", "First run, seconds", "Peak MB", "Second run, seconds", "Peak MB"]
    print_table("Preparation", header, rows)


@contextmanager
def _sampling_memory() -> Iterator[list[float]]:
    """Yields a list that gains, ten times a second, the megabytes of all the processes below this one together."""
    totals, is_done = [0.0], threading.Event()

    def sample() -> None:
        while not is_done.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                totals.append(sum(child.memory_info().rss for child in psutil.Process().children(recursive=True)) / 1e6)

    threading.Thread(target=sample, daemon=True).start()
    yield totals
    is_done.set()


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
