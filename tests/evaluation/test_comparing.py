import random
import re
import sys

import pytest
import sacrebleu
from support import process, read_json, read_lines, transloom, write_lines
from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration

from transloom.corpus.toy import toy_corpus


@pytest.mark.slow
def test_intervals_and_p_values_are_those_of_sacrebleus_command(tmp_path):
    rng, truth = random.Random(0), [english for english, _ in toy_corpus()["test"][:120]]
    reference, *systems = (
        write_lines(tmp_path / str(loss), [" ".join(w for w in line.split() if rng.random() >= loss) for line in truth])
        for loss in (0, 0.2, 0.22, 0.4)
    )
    flags = [word for system in systems for word in ("--hypothesis", system)]
    ours = transloom("score", *flags, "--reference", reference, "--lang", "en", "--json").json()["systems"]
    command = [sys.executable, "-X", "utf8", "-m", "sacrebleu", reference, "-m", "bleu", "chrf", "-w", 4, "-i"]
    table = process(*command, *systems, "--paired-bs", "-f", "text", env={"NO_COLOR": "1"}).out
    cells = re.findall(r"([\d.]+) \(([\d.]+) ± ([\d.]+)\)", table)
    figures = [scores[key + part] for scores in ours for key in ("bleu", "chrf") for part in ("", "_mean", "_ci")]
    assert figures == pytest.approx([float(number) for cell in cells for number in cell], abs=1e-4)
    p_values = [f"{scores[f'{key}_p_value']:.4f}" for scores in ours[1:] for key in ("bleu", "chrf")]
    assert p_values == re.findall(r"\(p = ([\d.]+)\)", table)
    assert ours[2]["bleu_p_value"] < 0.01 < ours[1]["bleu_p_value"]

    printed = transloom("score", *flags[:2], "--reference", reference, "--lang", "en").out
    for score in process(*command, systems[0], "--confidence", "--chrf-word-order", 2).json():
        interval = f"(95% of resamples: {score['confidence_mean']:.2f} ± {score['confidence_var']:.2f})"
        assert f"{score['name'].replace('2', '')} {score['score']:.2f}  {interval}" in printed


def test_equal_scores_have_a_p_value_of_one(tmp_path):
    """The files differ only in spaces, which neither metric sees. sacrebleu's command would give 0.001."""
    truth = [english for english, _ in toy_corpus()["test"][:60]]
    guesses = [line.replace("a", "o") for line in truth]
    flags = ["--reference", write_lines(tmp_path / "truth", truth), "--lang", "en", "--json"]
    for name, space in [("first", " "), ("second", "  ")]:
        flags += ["--hypothesis", write_lines(tmp_path / name, [line.replace(" ", space) for line in guesses])]
    _, second = transloom("score", *flags).json()["systems"]
    assert second["bleu_p_value"] == second["chrf_p_value"] == 1


def test_evaluate_breaks_its_score_down(trained, tmp_path):
    pairs = [(source, target[: 3 + index % 20]) for index, (source, target) in enumerate(toy_corpus()["test"][:150])]
    corpus = write_lines(tmp_path / "c.tsv", map("\t".join, pairs))
    files = ["--output", tmp_path / "output", "--worst", tmp_path / "worst"]
    report = transloom("evaluate", trained.model, corpus, "--json", *files).json()
    rows = [(*pair, translation) for pair, translation in zip(pairs, read_lines(tmp_path / "output"), strict=True)]
    sources, targets, _ = zip(*rows, strict=True)
    assert report["copy_baseline"]["chrf"] == sacrebleu.corpus_chrf(sources, [targets]).score
    assert sum(group["sentences"] for group in report["by_length"]) == len(rows) and len(report["by_length"]) == 4
    for group in report["by_length"]:
        group_rows = [row for row in rows if group["shortest"] <= len(row[0]) <= group["longest"]]
        _, references, translations = zip(*group_rows, strict=True)
        assert group["bleu"] == sacrebleu.corpus_bleu(translations, [references], tokenize="zh").score

    worst = (tmp_path / "worst").read_text("utf-8")
    lowest = min(rows, key=lambda row: sacrebleu.sentence_chrf(row[2], [row[1]]).score)
    assert re.findall(r"^  \w+ +(.*)", worst, re.MULTILINE)[:3] == list(lowest) and worst.count("Pair ") == 100


def test_evaluate_takes_a_stock_export(trained, tmp_path):
    transloom("export", trained.run, tmp_path / "stock", "--format", "stock")
    scores = transloom("evaluate", tmp_path / "stock", trained.corpus, "--json").json()
    assert scores["bleu"] == pytest.approx(read_json(trained.run / "metrics.json")["test"]["bleu"], abs=0.5)


def test_another_kind_of_model_gets_its_prefix(trained, tmp_path, monkeypatch):
    tokenizer = AutoTokenizer.from_pretrained(trained.model)
    config = T5Config(vocab_size=len(tokenizer), d_model=8, d_kv=4, d_ff=8, num_layers=1, decoder_start_token_id=0)
    for part in (T5ForConditionalGeneration(config), tokenizer):
        part.save_pretrained(tmp_path / "t5")

    seen = []
    generate = T5ForConditionalGeneration.generate

    def watched(model, ids, **options):
        seen.extend(tokenizer.batch_decode(ids, skip_special_tokens=True))
        return generate(model, ids, **options)

    monkeypatch.setattr(T5ForConditionalGeneration, "generate", watched)
    corpus = write_lines(tmp_path / "c.tsv", ["I love you. He is smart.\t我爱你。他很聪明。"])
    flags = ["--source_lang", "en", "--target_lang", "zh", "--prefix", "say: ", "--json"]
    assert "tok:zh" in transloom("evaluate", tmp_path / "t5", corpus, *flags).json()["bleu_signature"]
    assert seen == ["say: I love you. He is smart."]
