"""Text in one language: what a run makes of it, and that it resumes exactly wherever it is stopped."""

import os
import shutil
import signal

import pytest
import yaml
from support import exported_weights, read_json, refusal, transloom, write_lines
from three_languages import ALL, SMALL_MODEL, sentences, write_aligned

from transloom import TranslationModule, Translator
from transloom.data.tokenizer import SYNTHETIC

pytestmark = pytest.mark.slow

MONOLINGUAL = sentences()[2000:4100]  # two chunks
PACKAGE = "transloom.training.run.back_translation"


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_direction")
    write_aligned(
        folder / "pairs", ["smn", "dsb"], train=slice(1500), validation=slice(1500, 1530), test=slice(1530, 1560)
    )
    text = write_lines(folder / "text.dsb", [row["dsb"] for row in sentences()[1520:1540] + MONOLINGUAL])
    return [
        "fit", "--data.corpus", folder / "pairs", "--data.source_lang", "smn", "--data.target_lang", "dsb",
        "--data.monolingual.dsb", text, *SMALL_MODEL, "--model.beam_size", 1, "--trainer.max_steps", 200,
        "--wandb", "disabled", "--checkpoint_every_n_steps", 25,
    ]  # fmt: skip


@pytest.fixture(scope="module")
def undisturbed(command, tmp_path_factory):
    """The run, with the source and the target tokens of each pair that it trained on, and the step."""
    run, trained, step = tmp_path_factory.mktemp("undisturbed"), [], TranslationModule.training_step

    def watched(module, batch, index):
        for source, target in zip(batch["source"].tolist(), batch["target"].tolist(), strict=True):
            [first_token], decode = module.vocabulary.tokens_of(source[:1]), module.vocabulary.decode
            trained.append((module.global_step, first_token, decode(source), decode(target)))
        return step(module, batch, index)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TranslationModule, "training_step", watched)
        result = transloom(*command, "--run_dir", run)
    result.run, result.trained = run, trained
    return result


def test_one_direction_learns_the_reverse_first_and_then_both_kinds_of_pairs(undisturbed):
    report = read_json(undisturbed.run / "metrics.json")["back_translation"]
    assert report["lines"] == 2100 and report["pairs"]["smn-dsb"] > 1900 and report["seconds"] > 0
    assert "2,100 back-translations took" in undisturbed.out and "dropped 20 overlap" in undisturbed.err
    backward = [step for step, first_token, *_ in undisturbed.trained if first_token == ">>smn<<"]
    synthetic = [(step, *pair) for step, first_token, *pair in undisturbed.trained if first_token == SYNTHETIC]
    assert report["step"] <= max(backward) < min(synthetic)[0] <= report["step"] + 3
    later_pairs = sum(step > max(backward) for step, *_ in undisturbed.trained)
    assert len(synthetic) / later_pairs == pytest.approx(0.5, abs=0.08)
    source_of = {row["dsb"]: row["smn"] for row in MONOLINGUAL}
    assert sum(source_of.get(target) == source for _, source, target in synthetic) > 0.2 * len(synthetic)


def test_no_held_out_sentence_is_learned_and_the_model_offers_only_what_was_asked(undisturbed):
    held_out = {text for row in sentences()[1500:1560] for text in row.values()}
    assert not held_out & {
        text for _, first_token, *pair in undisturbed.trained for text in pair if first_token == SYNTHETIC
    }
    translator = Translator.from_pretrained(undisturbed.run)
    assert (
        translator.directions == [("smn", "dsb")] and read_json(undisturbed.run / "metrics.json")["test"]["bleu"] > 70
    )
    assert "back-translated itself" in (undisturbed.run / "model" / "README.md").read_text("utf-8")
    assert "not dsb to smn" in refusal("translate", undisturbed.run, "--source_lang", "dsb", "--target_lang", "smn")
    assert not (undisturbed.run / "splits" / "back_translation").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_it_resumes_exactly_from_a_stop_at_every_phase_and_without_its_files(command, undisturbed, tmp_path):
    from interruptions import fit_in_a_process

    copy = shutil.copytree(command[2].parent, tmp_path / "files")
    own_command = [copy / word.name if hasattr(word, "name") else word for word in command]
    for signal_number, moment in [
        (signal.SIGKILL, (f"{PACKAGE}.BackTranslation._is_too_poor", 1)),
        (signal.SIGKILL, (f"{PACKAGE}.write_table", 1)),  # half a chunk
        (signal.SIGTERM, (f"{PACKAGE}.BackTranslation._make_pairs", 1)),
        (signal.SIGKILL, (f"{PACKAGE}.write_json", 1)),  # the report, with no checkpoint after it
        (signal.SIGTERM, ("transloom.training.module.TranslationModule.training_step", 2)),  # before the switch
        (signal.SIGKILL, ("transloom.training.module.TranslationModule.training_step", 50)),
    ]:
        assert fit_in_a_process([*own_command, "--run_dir", tmp_path / "run"], signal_number, moment).code in (-9, 143)
        shutil.rmtree(copy, ignore_errors=True)
    transloom("fit", "--run_dir", tmp_path / "run")
    assert exported_weights(tmp_path / "run") == exported_weights(undisturbed.run)


def test_a_model_that_never_gets_good_enough_says_so_and_uses_no_synthetic_pair(command, tmp_path):
    result = transloom(*command, "--trainer.max_steps", 10, "--model.learning_rate", 1e-6, "--run_dir", tmp_path)
    assert result.err.count("not yet good enough") == 2 and "could not translate dsb-smn well enough" in " ".join(
        result.out.split()
    )
    assert read_json(tmp_path / "metrics.json")["back_translation"]["pairs"] == {}


def test_a_time_budget_limits_the_lines_and_records_them(command, tmp_path, monkeypatch):
    monkeypatch.setattr("transloom.training.run.time_budget.BACK_TRANSLATION_SHARE", 0.001)
    transloom(*command, "--trainer.max_steps", 5, "--trainer.max_time", "00:00:00:20", "--run_dir", tmp_path)
    lines = yaml.safe_load((tmp_path / "config.yaml").read_bytes())["data"]["max_monolingual"]
    assert lines < 2000 and read_json(tmp_path / "corpus.json")["monolingual"]["dsb"]["kept"] == lines


def test_text_in_a_neighbouring_language_gives_no_pairs(multilingual, tmp_path):
    text = write_lines(tmp_path / "text", [row["hsb"] for row in MONOLINGUAL[:100]])
    flags = [
        "--data.source_lang",
        ALL,
        "--data.target_lang",
        ALL,
        "--data.monolingual.dsb",
        text,
        "--wandb",
        "disabled",
    ]
    flags += ["--model.init_from", multilingual.run, "--model.learning_rate", 1e-5, "--trainer.max_steps", 10]
    transloom("fit", "--data.corpus", multilingual.corpus, *flags, "--run_dir", tmp_path / "run")
    assert read_json(tmp_path / "run" / "metrics.json")["back_translation"]["pairs"] == {"smn-dsb": 0, "hsb-dsb": 0}
