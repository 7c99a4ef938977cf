"""One model of several directions: what its run reports, and how every way of using it takes a direction."""

import json
import re
from itertools import permutations

import pytest
import sacrebleu
import yaml
from browser import launched, opened
from server import call, started
from support import COMMAND, logged_rows, process, read_json, read_lines, refusal, transloom, write_lines
from three_languages import ALL, LANGUAGES, SMALL_MODEL, WORDS, sentences, write_aligned, write_table
from transformers import pipeline
from wandb_records import history_of

from transloom import TranslationData, TranslationModule, Translator
from transloom.storage.networks import load_model

DIRECTIONS = list(permutations(LANGUAGES, 2))
UNSEEN = sentences()[5900:5940]


def texts(lang):
    return [row[lang] for row in UNSEEN]


def is_mostly(translations, lang):
    return sum(text == right for text, right in zip(translations, texts(lang), strict=True)) >= 0.8 * len(UNSEEN)


def test_the_run_scores_each_direction_and_their_mean(multilingual):
    metrics, card = read_json(multilingual.run / "metrics.json"), (multilingual.model / "README.md").read_text("utf-8")
    rows = [json.loads(line) for line in read_lines(multilingual.run / "splits" / "test.jsonl")]
    translations = read_lines(multilingual.run / "test_translations.txt")
    logged = {name for row in logged_rows(multilingual.run) for name in row}
    sent = {name for row in history_of(multilingual.run) for name in row}
    for source, target in DIRECTIONS:
        own = [index for index, row in enumerate(rows) if (row["source_lang"], row["target_lang"]) == (source, target)]
        bleu = sacrebleu.corpus_bleu([translations[i] for i in own], [[rows[i]["target"] for i in own]]).score
        scores = metrics["test"]["directions"][f"{source}-{target}"]
        assert scores["bleu"] == pytest.approx(bleu) and bleu > 80 and scores["wrong_language"] == 0
        assert f"| `{source}-{target} test` | BLEU | {bleu:.2f} |" in card
        assert {f"validation/{source}-{target}/bleu", f"test/{source}-{target}/bleu"} <= logged & sent
        assert f"  {source}-{target}: " in multilingual.err
    for split in ("validation", "test"):
        assert metrics[split]["bleu"] == pytest.approx(
            sum(own["bleu"] for own in metrics[split]["directions"].values()) / 6
        )
    assert (
        metrics["validation"]["bleu"]
        >= max(row.get("validation/bleu", 0) for row in logged_rows(multilingual.run)) - 1e-3
    )


def test_translator_takes_each_direction_in_any_spelling(multilingual):
    translator = Translator.from_pretrained(multilingual.model)
    assert translator.directions == DIRECTIONS
    for source, target in DIRECTIONS:
        assert is_mostly(translator.translate(texts(source), source_lang=source, target_lang=target), target)
    assert is_mostly(translator.translate(texts("smn"), source_lang="SMN", target_lang="Lower Sorbian"), "dsb")
    right, wrong = (
        translator.rate(texts("smn"), texts(lang), source_lang="smn", target_lang="hsb") for lang in ("hsb", "dsb")
    )
    assert min(right) > max(wrong)


def test_a_tag_and_placeholders_come_together_and_a_tag_inside_a_text_is_text(multilingual):
    _, vocabulary = load_model(multilingual.model)
    [ids] = vocabulary.encode(["a >>dsb<< b"])
    assert vocabulary.decode(ids) == "a >>dsb<< b"
    translator = Translator.from_pretrained(multilingual.model)
    [tagged] = translator.translate([f">>hsb<< {UNSEEN[1]['smn']}"], source_lang="smn", target_lang="dsb")
    assert set(tagged.lower().strip(".").split()).isdisjoint(WORDS["hsb"])
    text = f"{UNSEEN[0]['smn']} https://example.org/a"
    [translation] = Translator.from_pretrained(multilingual.model).translate(
        [text], source_lang="smn", target_lang="dsb"
    )
    assert translation.endswith("https://example.org/a") and translation.split()[0].lower() in WORDS["dsb"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "Choose with --source_lang and --target_lang."),
        (["--target_lang", "dsb"], "translates smn to dsb, hsb to dsb. Choose with --source_lang."),
        (["--source_lang", "smn", "--target_lang", "fr"], "does not translate from smn to fr"),
        (["--source_lang", "hsb", "--target_lang", "hsb"], "does not translate from hsb to hsb"),
    ],
)
def test_every_command_refuses_an_open_or_a_missing_direction(flags, cause, multilingual, tmp_path):
    run, page = multilingual.run, tmp_path / "page.html"
    for command in [
        ["translate", run],
        ["evaluate", run],
        ["rate", run, multilingual.corpus],
        ["explain", run, "A", "--output", page],
    ]:
        assert cause in refusal(*command, *flags, stdin="A\n")


def test_every_command_takes_the_direction(multilingual, tmp_path):
    run, flags = multilingual.run, ["--source_lang", "dsb", "--target_lang", "smn"]
    own_bleu = read_json(run / "metrics.json")["test"]["directions"]["dsb-smn"]["bleu"]
    assert is_mostly(
        transloom("translate", run, *flags, "--ensemble", run, stdin="\n".join(texts("dsb"))).out.splitlines(), "smn"
    )
    for corpus in ([], [multilingual.corpus]):
        assert transloom("evaluate", run, *corpus, *flags, "--json").json()["bleu"] == pytest.approx(own_bleu)
    rated = json.loads(transloom("rate", run, multilingual.corpus, *flags).out.splitlines()[0])
    assert list(rated["translation"]) == ["dsb", "smn"] and rated["score"] > -1
    transloom("explain", run, UNSEEN[0]["dsb"], *flags, "--output", tmp_path / "page.html")
    assert f"test dsb-smn: BLEU {own_bleu:.2f}" in transloom("test", "--run_dir", run).out
    narrowed = transloom("test", "--run_dir", run, "--data.source_lang", "dsb", "--data.target_lang", "smn").out
    assert narrowed.startswith(f"test BLEU {own_bleu:.2f}")
    table = write_table(tmp_path / "mine.tsv", ["hsb", "smn"], slice(5900, 5920))
    scored = transloom("test", "--run_dir", run, "--data.test", table).out
    assert re.findall(r"test (\S+):", scored) == ["smn-hsb", "hsb-smn", "mean"]


def test_the_pipeline_takes_the_direction(multilingual):
    translate = pipeline("translation", model=str(multilingual.model), trust_remote_code=True)
    assert is_mostly(
        [own["translation_text"] for own in translate(texts("hsb"), src_lang="hsb", tgt_lang="dsb")], "dsb"
    )
    with pytest.raises(ValueError, match="Choose with"):
        translate("A")


@pytest.mark.parametrize("format_name", ["hub", "stock", "ctranslate2"])
def test_each_export_takes_the_direction_and_its_cards_examples_run(format_name, multilingual, tmp_path, capsys):
    folder = tmp_path / "out"
    transloom("export", multilingual.run, folder, "--format", format_name)
    assert is_mostly(
        Translator.from_pretrained(folder).translate(texts("hsb"), source_lang="hsb", target_lang="smn"), "smn"
    )
    examples = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        example = re.sub(r"Your \w+( sentence)?\.", UNSEEN[0]["smn"], example).replace("MODEL", folder.as_posix())
        capsys.readouterr()
        exec(example, {})
        assert capsys.readouterr().out.splitlines()[0] == UNSEEN[0]["hsb"]


def test_a_server_of_two_models_lists_every_direction_and_detects_the_source(multilingual, trained, tmp_path):
    glossary = write_lines(tmp_path / "terms.tsv", ["smn\thsb", f"{WORDS['smn'][0]}\txyzzy"])
    with started(multilingual.run, trained.run, "--glossary", glossary) as server:

        def translate(q, source, target):
            return call(f"{server.url}/translate", {"q": q, "source": source, "target": target})

        targets = {language["code"]: language["targets"] for language in call(f"{server.url}/languages")[1]}
        assert targets == {
            "smn": ["hsb", "dsb"],
            "hsb": ["smn", "dsb"],
            "dsb": ["smn", "hsb"],
            "en": ["zh-Hans"],
            "zh-Hans": [],
        }
        _, answer = translate(texts("hsb") + texts("dsb"), "auto", "smn")
        assert [found["language"] for found in answer["detectedLanguage"]] == ["hsb"] * 40 + ["dsb"] * 40
        assert is_mostly(answer["translatedText"][:40], "smn") and is_mostly(answer["translatedText"][40:], "smn")
        assert (
            translate("I love you.", "auto", "zh")[1]["translatedText"]
            == Translator.from_pretrained(trained.run).translate(["I love you."])[0]
        )
        status, answer = translate("A", "en", "hsb")
        assert status == 400 and "en to hsb is not supported" in answer["error"]
        _, answer = translate([text.upper() for text in texts("dsb")], "auto", "smn")
        assert {found["language"] for found in answer["detectedLanguage"]} == {"dsb"}
        status, answer = translate("El perro corre por la nieve y los niños juegan.", "auto", "smn")
        assert status == 400 and "Spanish" in answer["error"]
        with_term = next(text for text in texts("smn") if f" {WORDS['smn'][0]} " in text)
        assert "xyzzy" in translate(with_term, "smn", "hsb")[1]["translatedText"]
        assert "xyzzy" not in translate(with_term, "smn", "dsb")[1]["translatedText"]

        with launched() as browser, opened(browser, server.url) as page:
            page.locator("select[name=source]").select_option("dsb")
            page.locator("select[name=target]").select_option("hsb")
            page.fill("#text", UNSEEN[0]["dsb"])
            page.get_by_text(UNSEEN[0]["hsb"], exact=True).wait_for()
            with page.expect_popup() as popup:
                page.click("#explain")
            assert popup.value.locator("header .translation").inner_text() == UNSEEN[0]["hsb"]


def test_a_model_of_one_direction_gains_a_language_and_keeps_the_old_with_its_corpus(tmp_path):
    old = write_aligned(tmp_path / "old", ["smn", "hsb"], train=slice(1500))
    new = write_aligned(tmp_path / "new", ["smn", "dsb"], train=slice(2000, 3000))
    common = ["--data.source_lang", "smn", "--wandb", "disabled", *SMALL_MODEL, "--trainer.max_epochs", 8]
    transloom("fit", *common, "--data.target_lang", "hsb", "--data.corpus", old, "--run_dir", tmp_path / "base")
    transloom(
        "fit", *common, "--model.init_from", tmp_path / "base", "--data.target_lang", "[hsb,dsb]",
        "--data.corpus", json.dumps([{"path": str(old), "weight": 0.5}, str(new)]), "--run_dir", tmp_path / "tuned",
    )  # fmt: skip
    before, after = (load_model(tmp_path / name)[1].learned_tokens() for name in ("base", "tuned"))
    assert before.items() < after.items() and after.keys() - before.keys() == {">>hsb<<", ">>dsb<<", *"gGśŚšŠys"}
    translator = Translator.from_pretrained(tmp_path / "tuned")
    for target in ("hsb", "dsb"):
        assert is_mostly(translator.translate(texts("smn"), target_lang=target), target)
    assert "unseen" not in read_json(tmp_path / "tuned" / "metrics.json")["test"]["directions"]["smn-hsb"]


def test_tuning_one_direction_of_several_says_what_is_lost_and_needs_no_direction_afterwards(multilingual, tmp_path):
    corrections = write_table(tmp_path / "corrections.tsv", ["dsb", "smn"], slice(5700, 5900))
    result = transloom(
        "fit", "--model.init_from", multilingual.run, "--data.corpus", corrections, "--data.source_lang", "smn",
        "--data.target_lang", "dsb", "--trainer.max_epochs", 2, "--wandb", "disabled", "--run_dir", tmp_path / "run",
    )  # fmt: skip
    assert "also translates smn to hsb, hsb to smn" in result.err
    base_bleu = read_json(multilingual.run / "metrics.json")["test"]["directions"]["smn-dsb"]["bleu"]
    assert read_json(tmp_path / "run" / "metrics.json")["before"]["base_test"]["bleu"] == pytest.approx(
        base_bleu, abs=2
    )
    assert is_mostly(Translator.from_pretrained(tmp_path / "run").translate(texts("smn")), "dsb")
    assert "does not" in refusal("translate", multilingual.run, "--source_lang", "fr") and "not smn to hsb" in refusal(
        "translate", tmp_path / "run", "--target_lang", "hsb"
    )


def test_your_own_trainer_takes_several_directions(multilingual, tmp_path):
    from lightning import Trainer

    corpus = [{"path": multilingual.corpus / "smn-hsb", "weight": 0.2}, multilingual.corpus / "smn-dsb"]
    data = TranslationData(corpus, source_lang="smn", target_lang=["hsb", "dsb"], vocab_size=600)
    module = TranslationModule(d_model=16, d_ff=16, encoder_layers=1, decoder_layers=1, beam_size=1)
    trainer = Trainer(max_steps=2, logger=False, enable_checkpointing=False, enable_progress_bar=False)
    trainer.fit(module, datamodule=data)
    module.save_pretrained(tmp_path / "model")
    assert "validation/smn-dsb/bleu" in trainer.callback_metrics
    assert Translator.from_pretrained(tmp_path / "model").directions == [("smn", "hsb"), ("smn", "dsb")]
    with pytest.raises(ValueError, match=r"monolingual is a setting of transloom\.fit"):
        TranslationData(corpus, source_lang="smn", target_lang="dsb", monolingual={"dsb": "text"})


def test_a_second_process_builds_from_the_run_and_shares_the_back_translation(multilingual, tmp_path):
    text = write_lines(tmp_path / "text", [row["dsb"] for row in sentences()[1800:3990]])
    flags = ["--data.corpus", multilingual.corpus, "--data.source_lang", ALL, "--data.target_lang", ALL]
    flags += ["--model.init_from", multilingual.run, "--data.monolingual.dsb", text, "--trainer.max_steps", 20]
    process(
        *COMMAND,
        "fit",
        *flags,
        "--model.learning_rate",
        1e-4,
        "--trainer.devices",
        2,
        "--wandb",
        "disabled",
        "--run_dir",
        tmp_path / "run",
    )
    assert read_json(tmp_path / "run" / "metrics.json")["back_translation"]["lines"] == 2 * 2190
    assert {path.name for path in (tmp_path / "run" / "checkpoints").iterdir()} == {"best.ckpt", "last.ckpt"}


def test_corrections_beside_the_old_corpora_are_learned_gently_and_every_direction_stays(multilingual, tmp_path):
    old_word, rows = WORDS["dsb"][0], [row for row in sentences()[5650:5900] if f" {WORDS['dsb'][0]} " in row["dsb"]]
    lines = [f"{row['smn'][:-1]} nana.\t{row['dsb'].replace(old_word, WORDS['dsb'][1])}" for row in rows]
    corrections = write_lines(tmp_path / "corrections.tsv", ["smn\tdsb", *lines])
    more = write_table(tmp_path / "more.tsv", ["hsb", "dsb"], slice(3700, 3900))
    corpus = json.dumps([str(multilingual.corpus), str(more), {"path": str(corrections), "weight": 20}])
    transloom(
        "fit", "--model.init_from", multilingual.run, "--data.corpus", corpus, "--data.source_lang", ALL,
        "--data.target_lang", ALL, "--trainer.max_steps", 30, "--wandb", "disabled", "--run_dir", tmp_path / "run",
    )  # fmt: skip
    assert yaml.safe_load((tmp_path / "run" / "config.yaml").read_bytes())["model"]["learning_rate"] < 1e-4
    assert read_json(tmp_path / "run" / "metrics.json")["best_step"] == 30
    sources, targets = zip(*(line.split("\t") for line in lines), strict=True)
    before, after = (Translator.from_pretrained(run) for run in (multilingual.run, tmp_path / "run"))
    ratings = [sum(model.rate(sources, targets, source_lang="smn", target_lang="dsb")) for model in (before, after)]
    assert ratings[1] > ratings[0] and after.directions == DIRECTIONS
    for name in ("validation", "test"):  # those that were cut too
        assert read_lines(tmp_path / "run/splits" / f"{name}.jsonl") == read_lines(
            multilingual.run / "splits" / f"{name}.jsonl"
        )
