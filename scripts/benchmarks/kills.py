"""Runs the multi30k recipe twice, once killed twenty times at seeded moments, and compares the weights."""

import csv
import hashlib
import random
import signal
import subprocess
import time
from argparse import Namespace
from pathlib import Path

from measuring import TRANSLOOM, print_table, run_process

KILLS = 20
CHECKPOINT_STEPS = 25


def run(arguments: Namespace, scratch: Path) -> None:
    fit = [*TRANSLOOM, "fit", "--config", "multi30k", "--data.corpus", arguments.corpus]
    fit += ["--trainer.max_epochs", str(arguments.epochs)]
    calm, killed = Path(arguments.run_dir or scratch / "calm"), scratch / "killed"
    run_process(*fit, "--run_dir", calm)
    fit += ["--run_dir", str(killed), "--checkpoint_every_n_steps", str(CHECKPOINT_STEPS)]

    # Each signal waits for a step of the run, and then for up to two seconds. The first comes during start-up,
    # and the last two near the end.
    rng, last_step, rows = random.Random(0), _steps(calm)[-1], []
    for step in [0, *sorted(rng.sample(range(last_step - 50), KILLS - 3)), last_step, last_step]:
        number, delay = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]), 2 * rng.random()
        with subprocess.Popen(fit, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            next(line for line in process.stderr or () if line.startswith(b"Run "))
            while step and process.poll() is None and max(_steps(killed), default=0) < step:
                time.sleep(0.05)
            time.sleep(delay)
            process.send_signal(number)
            process.communicate()
        rows.append([number.name, max(_steps(killed), default=0), process.returncode])
        if not process.returncode or (killed / "metrics.json").exists():
            raise SystemExit(f"The run finished before signal {len(rows)} came.")
    run_process(*fit)
    print_table("Signals", ["Signal", "Last logged step", "Exit status"], rows)

    hashes = [hashlib.sha256((run / "model" / "model.safetensors").read_bytes()).hexdigest() for run in (calm, killed)]
    print("\nSHA-256 of the weights, undisturbed and killed:", *hashes, sep="\n")
    if hashes[0] != hashes[1] or _steps(calm) != _steps(killed):
        raise SystemExit("The weights or the logged steps differ.")


def _steps(run: Path) -> list[int]:
    log = run / "metrics.csv"
    whole_lines = log.read_text(encoding="utf-8").split("\n")[:-1] if log.exists() else []
    return [int(row["step"]) for row in csv.DictReader(whole_lines)]
