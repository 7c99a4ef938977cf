"""Measures Transloom's speed, and prints Markdown tables. It needs Linux or macOS, and an otherwise idle machine."""

import argparse
import os
import tempfile
from pathlib import Path

import ablation
import browser
import documents
import growth
import kills
import paragraphs
import preparation
import protection
import published
import race
import robustness
import sentence_ends
import serving
import training
import translating
import tricks
from measuring import SIZES, describe_machine


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    commands = parser.add_subparsers(required=True)
    speed = (training, race, translating, tricks, preparation, serving)
    for module in (*speed, paragraphs, documents, browser, protection, robustness, kills, ablation):
        command = commands.add_parser(module.__name__, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        command.add_argument("--threads", type=int, default=os.cpu_count())
        if module in (training, race, kills, ablation):
            command.add_argument("--corpus", default="builtin:multi30k", help="a copy of Multi30k")
        if module in (training, translating):
            command.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
        if module in (training, translating, tricks, serving, protection):
            command.add_argument("--rounds", type=int, default=3)
        if module in (translating, tricks, serving, paragraphs, documents, browser):
            command.add_argument("--run_dir", required=True, help="a finished run of the multi30k recipe")
        if module is browser:
            command.add_argument("--runtime", help="a copy of npm's onnxruntime-web")
        if module is training:
            command.add_argument("--float32", action="store_true", help="also on a processor that has bf16")
        if module is preparation:
            command.add_argument("--pairs", type=int, nargs="+", default=[1_000_000, 10_000_000])
        if module is race:
            command.add_argument("--systems", nargs="+", choices=race.SETTINGS, default=list(race.SETTINGS))
            command.add_argument("--changes", default="{}", help='other settings to try, such as {"epochs": 5}')
        if module is protection:
            command.add_argument("--run_dir", required=True, help="a run on the Python docs, or on plain text to time")
            command.add_argument("--baseline", help="the same run with --data.placeholder_rate 0")
            command.add_argument("--split", choices=["validation", "test"], default="test")
        if module is robustness:
            command.add_argument("--run_dir", required=True, help="a finished run or, with --corpus, any model")
            command.add_argument("--corpus", help="the test set, if it is not the run's own")
            command.add_argument("--split", choices=["validation", "test"], default="test", help="tune on validation")
            command.add_argument("--sentences", type=int, help="only the first so many")
            command.add_argument("--seed", type=int, default=0)
            command.add_argument("--only", nargs="+", choices=robustness.GROUPS, help="only these rows")
            command.add_argument("--no_protect", action="store_true", help="what the model keeps with no help")
        if module is ablation:
            command.add_argument("--pairs", type=int, default=5000)
            command.add_argument("--epochs", type=int, default=15)
        if module is kills:
            command.add_argument("--epochs", type=int, default=2)
            command.add_argument("--run_dir", help="keeps the undisturbed run, or reuses one made with as many threads")
    command = commands.add_parser("sentence_ends", help=sentence_ends.__doc__, description=sentence_ends.__doc__)
    command.set_defaults(run=sentence_ends.run, threads=1)
    command.add_argument("--text", nargs=2, metavar=("LANG", "FILE"), action="append", required=True)
    command = commands.add_parser("published", help=published.__doc__, description=published.__doc__)
    command.set_defaults(run=published.run)
    command.add_argument("--threads", type=int, default=os.cpu_count())
    command.add_argument("--corpus", required=True, help="the English-Chinese pairs to tune on")
    base = command.add_mutually_exclusive_group(required=True)
    base.add_argument("--model", help="such as Helsinki-NLP/opus-mt-en-zh")
    base.add_argument("--random_weights", metavar="CORPUS", nargs="+", help="make one, with a vocabulary of these")
    command.add_argument("--precision", help="the default is the fastest that the processor has")
    command = commands.add_parser("growth", help=growth.__doc__, description=growth.__doc__)
    command.set_defaults(run=growth.run, threads=1)
    command.add_argument("--run_dir", required=True, help="any model between two languages")
    command.add_argument("--characters", type=int, default=50_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "RAYON_NUM_THREADS"], str(arguments.threads))
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        print(describe_machine(arguments.threads), flush=True)
        arguments.run(arguments, Path(scratch))


if __name__ == "__main__":
    main()
