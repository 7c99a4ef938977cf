"""`translate` and `rate` as other programs use them."""

import json
import subprocess
from itertools import pairwise
from threading import Timer

import pytest
from support import COMMAND, read_lines, refusal, transloom, write_lines

from transloom import Translator


def test_a_pipe_is_answered_line_by_line_and_may_close(trained):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "translate", trained.model], bufsize=0, **pipes) as child:
        (guard := Timer(120, child.kill)).start()
        lines = ["", "I love you.", "  He is smart."]
        for line, expected in zip(lines, Translator.from_pretrained(trained.model).translate(lines), strict=True):
            child.stdin.write(f"{line}\n".encode())
            assert child.stdout.readline().decode() == f"{expected}\n"
        child.stdout.close()
        child.stdin.write(b"I love you.\n")
        assert (child.wait(), child.stderr.read()) == (141, b"")
        guard.cancel()


def test_a_warning_names_its_line_in_a_long_file(trained, tmp_path):
    path = tmp_path / "input"
    path.write_bytes(("\r\n" * 5000 + "I love you, " * 30).encode("utf-8-sig"))
    result = transloom("translate", trained.model, "--input", path)
    assert (
        result.out.startswith("\n" * 5000) and result.out.count("\n") == 5001 and "Line 5001: A sentence" in result.err
    )


def test_n_best_as_rows_and_as_json(trained):
    command, text = ["translate", trained.model, "--n_best", 3], "I love you. He is smart.\n\n"
    rows = [row.split("\t") for row in transloom(*command, stdin=text).out.splitlines()]
    first, blank = map(json.loads, transloom(*command, "--json", stdin=text).out.splitlines())
    assert rows == [["1", f"{c['score']:.4f}", c["text"]] for c in first["candidates"]] + [["2", "0.0000", ""]]
    assert (len(rows), first["text"], blank["line"]) == (4, rows[0][2], 2)


def test_sampling_repeats_with_its_seed(trained):
    command = ["translate", trained.model, "--sample", "--temperature", 2, "--n_best", 5, "--seed"]
    first, again, other = (transloom(*command, seed, stdin="I love you.").out for seed in (1, 1, 2))
    assert first == again != other and len(set(first.splitlines())) > 1


def test_samples_do_not_depend_on_how_the_lines_arrive(trained, monkeypatch):
    command = ["translate", trained.model, "--sample", "--temperature", 2, "--n_best", 3]

    def samples():
        """The line numbers and the texts. A score's last digit may depend on its batch."""
        return [row.split("\t")[::2] for row in transloom(*command, stdin="I love you.\n" * 3).out.splitlines()]

    together = samples()
    monkeypatch.setattr("transloom.cli.lines.MAX_GROUP_LINES", 1)
    assert samples() == together


@pytest.mark.parametrize("flags", [[], ["--sample", "--n_best", 3]])
def test_an_overlong_line_is_named_by_its_place_in_the_stream(flags, trained, monkeypatch):
    monkeypatch.setattr("transloom.cli.lines.MAX_GROUP_LINES", 2)
    text = "I love you.\n" * 3 + "I love you " * 3000 + "\n"
    assert "Line 4 is longer" in refusal("translate", trained.model, "--no_split", *flags, stdin=text)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--seed", 1], "need --sample"),
        (["--sample", "--temperature", 0], "1e-6 or more"),
        (["--n_best", 0], "n_best must"),
        (["--format", "po"], "give it with --input"),
    ],
)
def test_a_wrong_flag_is_named(flags, cause, trained):
    assert cause in refusal("translate", trained.model, *flags, stdin="a")


def test_rating_filters_out_mismatched_and_overlong_pairs(trained, tmp_path):
    good = read_lines(trained.corpus / "test.tsv")[:20]
    bad = [f"{one.split(chr(9))[0]}\t{other.split(chr(9))[1]}" for one, other in pairwise(good)]
    corpus = write_lines(tmp_path / "c.tsv", [*good, *bad, "?! " * 2000 + "\t好"])
    scores = [json.loads(row)["score"] for row in transloom("rate", trained.model, corpus).out.splitlines()]
    assert scores[-1] is None and min(scores[:20]) > max(scores[20:-1])
    transloom("rate", trained.model, corpus, "--min_score", min(scores[:20]), "--output", tmp_path / "kept.jsonl")
    assert ["\t".join(json.loads(row)["translation"].values()) for row in read_lines(tmp_path / "kept.jsonl")] == good


def test_the_columns_of_a_line_stay_apart(trained):
    lines = ["I love you.", "Bob is smart.", "17\tI love you.\t\tBob is smart.\t", "\tI love you."]
    first, second, *columns = transloom("translate", trained.model, stdin="\n".join(lines)).out.split("\n")
    assert "爱" in first and "聪明" in second
    assert columns == [f"17\t{first}\t\t{second}\t", f"\t{first}", ""]


def test_a_line_separator_within_a_protected_span_makes_no_second_line(trained):
    assert len(transloom("translate", trained.model, stdin="I love `a\u2028b`.").out.splitlines()) == 1
