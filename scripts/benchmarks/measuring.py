"""What the benchmarks share: timed processes, a run's files, rounds, tables, and the arithmetic limit."""

import csv
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from statistics import harmonic_mean, median
from typing import Any

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PEERS = ROOT / ".venv-peers" / "bin"
TRANSLOOM = [sys.executable, "-m", "transloom"]

# As changes to the multi30k recipe.
SIZES: dict[str, dict[str, Any]] = {
    "recipe": {},
    "base": {
        "d_model": 512,
        "d_ff": 2048,
        "num_heads": 8,
        "encoder_layers": 6,
        "decoder_layers": 6,
        "norm": "post",
        "optimizer": "adamw",
    },
}


@dataclass
class Finished:
    output: str  # both streams
    seconds: float
    peak_megabytes: float


@dataclass
class Speed:
    rate: float
    peak_megabytes: float
    latency: float = 0.0  # seconds for one sentence alone


def run_process(*words: object, until: str | None = None) -> Finished:
    """With `until`, the process is killed at the first line that starts with it."""
    started, lines = time.perf_counter(), []
    command = [str(word) for word in words]
    with (
        tempfile.TemporaryFile() as no_input,
        subprocess.Popen(
            command, stdin=no_input, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
        ) as process,
    ):
        reached = False
        for line in process.stdout or ():
            lines.append(line)
            if reached := bool(until and line.startswith(until)):
                process.kill()
                break
        _, status, usage = os.wait4(process.pid, 0)
    if not reached and (status or until):
        raise SystemExit(f"{' '.join(command)} failed:\n{''.join(lines)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Finished("".join(lines), time.perf_counter() - started, usage.ru_maxrss * unit / 1e6)


def read_split(run: Path, name: str = "test") -> list[dict[str, str]]:
    return [json.loads(line) for line in (run / "splits" / f"{name}.jsonl").read_bytes().splitlines()]


def read_metrics(run: Path) -> Any:
    return json.loads((run / "metrics.json").read_bytes())


def read_log(run: Path, column: str) -> list[dict[str, float]]:
    """Returns those rows of a run's metrics.csv that have a value in the given column."""
    with (run / "metrics.csv").open(encoding="utf-8") as file:
        return [
            {name: float(text) for name, text in row.items() if text} for row in csv.DictReader(file) if row[column]
        ]


def logged_rate(rows: list[dict[str, float]]) -> float:
    """Returns the target tokens a second from the first of these rows of a log to the last."""
    tokens = [row["train/tokens"] - before["train/tokens"] for before, row in pairwise(rows)]
    return harmonic_mean([row["train/tokens_per_second"] for row in rows[1:]], tokens)


def in_turn(systems: Mapping[str, Callable[[], Speed]], rounds: int) -> dict[str, list[Speed]]:
    """Round by round, so that a slow minute of the machine falls on all alike."""
    results: dict[str, list[Speed]] = {name: [] for name in systems}
    for _ in range(rounds):
        for name, measure in systems.items():
            results[name].append(measure())
            print(f"  {name}: {results[name][-1].rate:,.1f}", file=sys.stderr)
    return results


def fastest(settings: Mapping[str, Callable[[], Speed]]) -> dict[str, Callable[[], Speed]]:
    """Of one system's settings, the best in a trial of each."""
    trials = in_turn(settings, 1) if len(settings) > 1 else {}
    name = max(trials, key=lambda name: trials[name][0].rate, default=next(iter(settings)))
    return {name: settings[name]}


def median_rate(speeds: list[Speed]) -> float:
    return median(speed.rate for speed in speeds)


def rate_cells(speeds: list[Speed]) -> list[str]:
    """The median, the range and the peak memory."""
    rates = [speed.rate for speed in speeds]
    middle, low, high = (f"{rate:,.{1 if rate < 100 else 0}f}" for rate in (median(rates), min(rates), max(rates)))
    return [middle, f"{low} to {high}", f"{max(speed.peak_megabytes for speed in speeds):,.0f}"]


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    print(f"\n{title}\n", lines[0], "|---" * len(header) + "|", *lines[1:], sep="\n", flush=True)


def matrix_product_rate(precision: str = "float32") -> float:
    """FLOPs a second of large products. In a process of its own, whose memory no later process inherits."""
    script = f"""
import timeit, torch
x = torch.randn(2048, 2048, dtype=torch.{precision})
print(2 * 2048**3 / min(timeit.repeat(lambda: x @ x, number=1, repeat=10)))"""
    return float(run_process(sys.executable, "-c", script).output)


def multiplications(config: Mapping[str, Any]) -> tuple[int, int]:
    """By weights, in a forward pass: for each source token, and for each target token."""
    attention, feed_forward = 4 * config["d_model"] ** 2, 2 * config["d_model"] * config["d_ff"]
    source = config["encoder_layers"] * (attention + feed_forward) + config["decoder_layers"] * attention // 2
    target = config["decoder_layers"] * (3 * attention // 2 + feed_forward) + config["d_model"] * config["vocab_size"]
    return source, target


def describe_machine(threads: int) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text(encoding="utf-8").splitlines() if cpuinfo.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    flags = [flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if flag in facts.get("flags", "").split()]
    packages = ", ".join(f"{name} {version(name)}" for name in ("transloom", "torch", "transformers", "lightning"))
    peers = [line for line in (HERE / "peers.txt").read_text(encoding="utf-8").splitlines() if "==" in line]
    return (
        f"{facts.get('model name', platform.processor())} ({', '.join(flags)}), {threads} threads. "
        f"Python {platform.python_version()}, {packages}. Peers: {', '.join(peers)}."
    )
