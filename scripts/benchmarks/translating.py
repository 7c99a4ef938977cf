"""Sentences a second on the Multi30k test split with a beam of 4, beside generate() and CTranslate2."""

import json
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from statistics import median

from measuring import (
    HERE,
    PEERS,
    TRANSLOOM,
    Speed,
    fastest,
    in_turn,
    matrix_product_rate,
    median_rate,
    multiplications,
    print_table,
    rate_cells,
    read_split,
    run_process,
)  # fmt: skip

from transloom.evaluation.scores import corpus_scores

SENTENCES = {"recipe": 1000, "base": 64}
BATCH_SIZES = {"recipe": (32, 64, 128, 256, 512), "base": (32, 64)}


def run(arguments: Namespace, scratch: Path) -> None:
    pairs = read_split(Path(arguments.run_dir))
    for size in arguments.sizes:
        folder = scratch / size
        run_process(sys.executable, HERE / "models_to_time.py", arguments.run_dir, size, folder)
        _write_lines(folder / "input", [pair["source"] for pair in pairs[: SENTENCES[size]]])
        _compare(folder, size, [pair["target"] for pair in pairs], arguments.rounds)
        if size == "recipe":
            _print_the_limit(folder)
            _time_the_command(folder, arguments.rounds)


def _compare(folder: Path, size: str, references: list[str], rounds: int) -> None:
    systems = {"Translator": partial(_translate, folder, "Translator", "hub", 0)}
    for name, model in [("generate()", "stock"), ("CTranslate2 fp32", "ctranslate2"), ("CTranslate2 int8", "int8")]:
        labels = {f"{name}, batches of {batch}": batch for batch in BATCH_SIZES[size]}
        systems |= fastest({label: partial(_translate, folder, label, model, batch) for label, batch in labels.items()})
    results, rows = in_turn(systems, rounds), []
    for name, speeds in results.items():
        translations = _result(folder, name)["translations"]
        bleu = f"{corpus_scores(translations, [references], 'de')['bleu']:.2f}" if size == "recipe" else "untrained"
        latency = f"{1000 * median(speed.latency for speed in speeds):.0f}"
        lead = f"{median_rate(results['Translator']) / median_rate(speeds):.2f}"
        rows.append([name, *rate_cells(speeds), lead, latency, bleu])
    header = ["System", "Sentences a second", "Range", "Peak MB", "Translator's lead", "One sentence, ms", "BLEU"]
    print_table(f"Translating, {size} size, median of {rounds} rounds", header, rows)


def _print_the_limit(folder: Path) -> None:
    source, target = multiplications(json.loads((folder / "hub" / "config.json").read_bytes()))
    source_tokens, target_tokens = _result(folder, "Translator")["mean_tokens"]
    flops, rate = 2 * (source * source_tokens + 4 * target * target_tokens), matrix_product_rate()
    print(f"\nLimit: {rate / 1e9:.0f} GFLOP/s over {flops / 1e6:.0f} MFLOP a sentence is {rate / flops:,.0f} a second.")


def _translate(folder: Path, name: str, model: str, batch_size: int) -> Speed:
    python = sys.executable if model == "hub" else PEERS / "python"
    finished = run_process(python, HERE / "timed_translation.py", folder / model, batch_size, folder / f"{name}.json")
    result = _result(folder, name)
    return Speed(result["rate"], finished.peak_megabytes, result["latency"])


def _result(folder: Path, name: str) -> dict:
    return json.loads((folder / f"{name}.json").read_bytes())


def _time_the_command(folder: Path, rounds: int) -> None:
    lines, rows = (folder / "input").read_text(encoding="utf-8").splitlines(), []
    for some in (lines[:1], lines, 10 * lines):
        _write_lines(folder / "lines", some)
        runs = [
            run_process(*TRANSLOOM, "translate", folder / "hub", "--input", folder / "lines") for _ in range(rounds)
        ]
        seconds, peak = median(run.seconds for run in runs), max(run.peak_megabytes for run in runs)
        rows.append([f"{len(some):,}", f"{seconds:.1f}", f"{peak:,.0f}"])
    print_table("transloom translate, from start to exit", ["Lines", "Seconds", "Peak MB"], rows)


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
