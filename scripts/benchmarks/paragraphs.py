"""BLEU of Multi30k test sentences joined five to a line, against the same sentences translated one to a line."""

import subprocess
from argparse import Namespace
from pathlib import Path

from measuring import TRANSLOOM, print_table, read_split

from transloom.evaluation.scores import corpus_scores

SENTENCES_A_LINE = 5


def run(arguments: Namespace, scratch: Path) -> None:
    pairs = [pair for pair in read_split(Path(arguments.run_dir)) if pair["source"].endswith(".")]
    sources, references = ([pair[side] for pair in pairs] for side in ("source", "target"))

    def translate(lines: list[str], *flags: str) -> list[str]:
        command = [*TRANSLOOM, "translate", arguments.run_dir, *flags]
        done = subprocess.run(command, input="\n".join(lines), capture_output=True, encoding="utf-8", check=True)
        return done.stdout.splitlines()

    systems = {
        "One to a line": _joined(translate(sources)),
        "Five to a line": translate(_joined(sources)),
        "Five to a line, with `--no_split`": translate(_joined(sources), "--no_split"),
    }
    rows = [
        [name, f"{corpus_scores(lines, [_joined(references)], 'de')['bleu']:.2f}"] for name, lines in systems.items()
    ]
    print_table(f"{len(pairs)} sentences that end in a full stop", ["Input", "BLEU"], rows)


def _joined(lines: list[str]) -> list[str]:
    return [" ".join(lines[start : start + SENTENCES_A_LINE]) for start in range(0, len(lines), SENTENCES_A_LINE)]
