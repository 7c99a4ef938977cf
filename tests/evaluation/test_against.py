"""`evaluate A --against B`."""

import json
import re
import shutil
import sys

import pytest
import sacrebleu
import torch
from support import process, read_json, read_lines, refusal, tiny_fit_arguments, transloom, write_lines
from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration

from transloom.corpus.toy import toy_corpus

TEST_PAIRS = ["\t".join(pair) for pair in toy_corpus()["test"]]
LEAKED = 40


@pytest.fixture(scope="module")
def leaky(trained, tmp_path_factory):
    """A run that learns next to nothing, and whose training pairs are the first of `trained`'s test pairs."""
    folder = tmp_path_factory.mktemp("leaky")
    write_lines(folder / "corpus" / "train.tsv", TEST_PAIRS[:LEAKED])
    write_lines(folder / "corpus" / "validation.tsv", TEST_PAIRS[-10:])
    write_lines(folder / "corpus" / "test.tsv", TEST_PAIRS[-70:-10])
    transloom(*tiny_fit_arguments(folder / "corpus"), "--run_dir", folder / "run")
    return folder / "run"


@pytest.fixture
def greedy(trained, tmp_path):
    """A model that differs from `trained`'s on only a few lines, so that the p-value is no extreme one."""
    curt = edited_copy(trained.model, tmp_path / "curt", "config.json", max_length_ratio=0.1)
    return edited_copy(curt, tmp_path / "greedy", "generation_config.json", num_beams=1, length_penalty=None)


@pytest.fixture
def t5(trained, tmp_path):
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(trained.model)
    config = T5Config(vocab_size=len(tokenizer), d_model=8, d_kv=4, d_ff=8, num_layers=1, decoder_start_token_id=0)
    for part in (T5ForConditionalGeneration(config), tokenizer):
        part.save_pretrained(tmp_path / "t5")
    return tmp_path / "t5"


def edited_copy(model, folder, file_name="config.json", **changes):
    shutil.copytree(model, folder)
    (folder / file_name).write_text(json.dumps(read_json(folder / file_name) | changes), encoding="utf-8")
    return folder


def translations(model, pairs):
    return transloom("translate", model, stdin="".join(pair.split("\t")[0] + "\n" for pair in pairs)).out.splitlines()


def sacrebleus_figures(folder, pairs, first, second):
    """Both scores and the p-value of each metric, from sacrebleu's own command."""
    reference = write_lines(folder / "reference", [pair.split("\t")[1] for pair in pairs])
    files = [write_lines(folder / name, translations(model, pairs)) for name, model in [("a", first), ("b", second)]]
    options = ["-tok", "zh", "-m", "bleu", "chrf", "-w", 4, "--paired-bs", "-f", "text", "-i", *files]
    table = process(sys.executable, "-X", "utf8", "-m", "sacrebleu", reference, *options, env={"NO_COLOR": "1"}).out
    first_bleu, first_chrf, second_bleu, second_chrf = re.findall(r"([\d.]+) \([\d.]+ ±", table)
    bleu_p, chrf_p = re.findall(r"\(p = ([\d.]+)\)", table)
    figures = [first_bleu, second_bleu, bleu_p, first_chrf, second_chrf, chrf_p]
    return pytest.approx([float(figure) for figure in figures], abs=1e-4)


def verdicts_figures(report):
    results = [report["verdict"][metric] for metric in ("bleu", "chrf")]
    return [figure for result in results for figure in [*result["scores"], result["p_value"]]]


def test_scores_and_p_values_are_those_of_sacrebleus_command(trained, greedy, tmp_path):
    command = ["evaluate", trained.run, trained.corpus, "--against", greedy]
    report = transloom(*command, "--json", "--output", tmp_path / "output").json()
    assert report["different_lines"] > 0
    assert verdicts_figures(report) == sacrebleus_figures(tmp_path, TEST_PAIRS, trained.run, greedy)
    assert read_lines(tmp_path / "output") == read_lines(tmp_path / "a")
    first, second = report["systems"]
    assert verdicts_figures(report)[:3] == [report["bleu"], second["bleu"], second["bleu_p_value"]]
    assert [(system["beam_size"], system["seen"]) for system in (first, second)] == [(4, 0), (1, None)]

    printed = transloom(*command).out
    assert f"BLEU {first['bleu']:.2f} for A, {second['bleu']:.2f} for B, p = {second['bleu_p_value']:.4f}" in printed
    assert "B is not a run, so nothing tells whether it was trained on these pairs." in printed


def test_the_lines_that_differ_most_are_shown_for_each_model(trained, leaky, tmp_path):
    # Half of the references are one model's own translations, so that each model leads somewhere.
    pairs = TEST_PAIRS[LEAKED : LEAKED + 30]
    sources = [pair.split("\t")[0] for pair in pairs]
    first, second = translations(trained.run, pairs), translations(leaky, pairs)
    references = [(first if row % 2 else second)[row] + "好" for row in range(len(pairs))]
    corpus = write_lines(tmp_path / "c.tsv", map("\t".join, zip(sources, references, strict=True)))
    command = ["evaluate", trained.run, corpus, "--against", leaky, "--disable_rules", "slipped,wrong_language"]
    differences = transloom(*command, "--json").json()["largest_differences"]

    def lead(row):
        first_chrf, second_chrf = (sacrebleu.sentence_chrf(texts[row], [references[row]]) for texts in (first, second))
        return first_chrf.score - second_chrf.score

    leads = sorted(map(lead, range(len(pairs))))
    assert [lead(difference["pair"] - 1) for difference in differences] == leads[:-6:-1] + leads[:5]
    row = differences[-1]["pair"] - 1
    shown = re.search(rf"Pair {row + 1}, where B leads.*\n((?:  .*\n)+)", transloom(*command).out)[1]
    assert [line[13:] for line in shown.splitlines()] == [sources[row], references[row], first[row], second[row]]


def test_pairs_that_either_was_trained_on_stay_out_of_the_verdict(trained, leaky, tmp_path):
    result = transloom("evaluate", trained.run, "--against", leaky, "--json")
    report = result.json()
    assert f"test split of {trained.run}" in result.err
    assert [system["seen"] for system in report["systems"]] == [0, LEAKED]
    assert (report["sentences"], report["verdict"]["sentences"]) == (200, 200 - LEAKED)
    assert verdicts_figures(report) == sacrebleus_figures(tmp_path, TEST_PAIRS[LEAKED:], trained.run, leaky)
    assert min(difference["pair"] for difference in report["largest_differences"]) > LEAKED

    turned = transloom("evaluate", leaky, trained.corpus, "--against", trained.run, "--json").json()
    assert turned["verdict"]["bleu"]["better"] == report["verdict"]["bleu"]["better"] == str(trained.run)
    assert turned["verdict"]["sentences"] == 200 - LEAKED


@pytest.mark.parametrize(
    ("pairs", "conclusion"), [(TEST_PAIRS[:LEAKED], "No pair is new to both"), (TEST_PAIRS[-3:], "too few to tell")]
)
def test_no_model_is_called_better_without_enough_new_pairs(pairs, conclusion, trained, leaky, tmp_path):
    printed = transloom("evaluate", trained.run, write_lines(tmp_path / "c.tsv", pairs), "--against", leaky).out
    assert conclusion in printed and "is better." not in printed.replace("which is better.", "")


def test_a_model_is_no_better_than_itself(trained):
    report = transloom("evaluate", trained.run, "--against", trained.model, "--json").json()
    assert (report["different_lines"], report["largest_differences"]) == (0, [])
    assert report["verdict"]["bleu"] == {"scores": [report["bleu"]] * 2, "p_value": 1, "better": None}


@pytest.mark.parametrize("foreign_side", [0, 1])
def test_a_foreign_model_on_either_side_alone_gets_the_prefix(foreign_side, trained, t5, tmp_path, monkeypatch):
    tokenizer, inputs = AutoTokenizer.from_pretrained(t5), []

    def copy_the_source(model, ids, **options):
        inputs.extend(tokenizer.batch_decode(ids, skip_special_tokens=True))
        return ids

    monkeypatch.setattr(T5ForConditionalGeneration, "generate", copy_the_source)
    first, second = (t5, trained.run) if foreign_side == 0 else (trained.run, t5)
    result = transloom("evaluate", first, "--against", second, "--prefix", "Tom says: ", "--json")
    report = result.json()
    assert sorted(inputs) == sorted("Tom says: " + pair.split("\t")[0] for pair in TEST_PAIRS)
    assert report["systems"][1 - foreign_side]["bleu"] == read_json(trained.run / "metrics.json")["test"]["bleu"]
    assert "tok:zh" in report["systems"][foreign_side]["bleu_signature"]
    assert report["verdict"]["chrf"]["better"] == str(trained.run)
    assert f"{t5} scores about as low as a copy" in result.err and result.err.count("warning") == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [("en zh", "zh en"), ("en zh", "en de"), ("en zh", "de zh"), ("en zh-CN", "en zh-TW"), ("ask say", "say ask")],
)
def test_models_of_different_directions_are_refused(first, second, trained, tmp_path):
    models = []
    for source, target in (first.split(), second.split()):
        models.append(
            edited_copy(trained.model, tmp_path / f"{source}{target}", source_lang=source, target_lang=target)
        )
    message = refusal("evaluate", models[0], trained.corpus, "--against", models[1])
    assert all(f"translates {direction.replace(' ', ' to ')}" in message for direction in (first, second))


def test_a_direction_may_be_spelled_otherwise_but_not_turned_round(trained, t5, tmp_path):
    other = edited_copy(trained.model, tmp_path / "other", source_lang="English", target_lang="zh-CN")
    assert "They score the same." in transloom("evaluate", trained.run, "--against", other).out
    turned = ["--source_lang", "zh", "--target_lang", "en"]
    assert "translates en to zh" in refusal("evaluate", t5, trained.corpus, "--against", trained.run, *turned)
    assert "Neither model is a run" in refusal("evaluate", other, "--against", t5)


def test_both_models_are_scored_with_one_tokenizer(trained, tmp_path):
    by_character = edited_copy(trained.model, tmp_path / "char", bleu_tokenize="char")
    command = ["evaluate", trained.run, "--against", by_character, "--json"]
    assert "Choose one for both with --tokenize." in refusal(*command)
    assert all(
        "tok:zh" in scores["bleu_signature"] for scores in transloom(*command, "--tokenize", "zh").json()["systems"]
    )
    # To name the language's own tokenizer is no difference.
    transloom("evaluate", trained.run, "--against", edited_copy(trained.model, tmp_path / "zh", bleu_tokenize="zh"))
