"""`scripts/benchmark robustness`, whose table the manual shows."""

import runpy
import sys

import pytest
from support import ROOT, process

BENCHMARKS = ROOT / "scripts" / "benchmarks"


@pytest.mark.parametrize(
    ("text", "number", "expected"),
    [
        ("mit 4.817 Menschen", 4817, True),
        ("with 4,817 people", 4817, True),
        ("四千八百一十七个人", 4817, True),
        ("二〇二六年", 2026, True),
        ("mit 48,17 Menschen", 4817, False),
        ("Nummer 170", 17, False),
        ("Nummer 1,7", 17, False),
    ],
)
def test_a_number_survives_only_with_its_value(text, number, expected):
    holds_number = runpy.run_path(str(BENCHMARKS / "altered_text.py"))["holds_number"]
    assert holds_number(text, number) is expected


def test_a_row_is_the_same_whichever_others_are_measured(trained):
    def rows(*flags):
        command = [sys.executable, BENCHMARKS / "main.py", "robustness", "--run_dir", trained.run, "--threads", 1]
        lines = process(*command, "--sentences", 30, *flags).out.splitlines()
        cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")]
        return {name: figures for name, *figures in cells}

    every_row = rows()
    assert every_row["An emoji, which BLEU ignores"][-1] == "100.0% survive"
    assert rows("--only", "typo")["One typo"] == every_row["One typo"]
