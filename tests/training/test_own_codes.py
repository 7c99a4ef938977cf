"""`fit --data.protect`: a user's own codes are trained as placeholders, and their patterns travel with the model."""

import pytest
import yaml
from lightning.pytorch import Trainer
from scripted import scripted, vocabulary
from support import (
    TINY_DATA,
    TINY_MODEL,
    read_json,
    read_lines,
    refusal,
    tiny_fit_arguments,
    tokenized,
    transloom,
    write_lines,
)
from transformers import pipeline

from transloom import TranslationData, TranslationModule, Translator, TransloomConfig
from transloom.common.errors import InputError
from transloom.data.placeholders import encode_with_spans
from transloom.data.settings import DataSettings
from transloom.text.spans import SpanFinder
from transloom.training.automatic import Budget, choose
from transloom.training.run.parsing import SettingsParser
from transloom.training.settings import ModelSettings

# As YAML, the first would be a list and the second a comment.
PATTERNS = ["[☆★]", r"#~\d+"]


@pytest.fixture(scope="module")
def corpus(tiny_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("codes")
    for path in tiny_corpus.iterdir():
        pairs = enumerate(line.split("\t") for line in read_lines(path))
        write_lines(folder / path.name, [f"★{source} #~{n}\t★{target} #~{n}" for n, (source, target) in pairs])
    return folder


@pytest.fixture(scope="module")
def run(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    flags = [word for pattern in PATTERNS for word in ("--data.protect", pattern)]
    for _ in range(2):  # the same command must be taken for the same run
        transloom(*tiny_fit_arguments(corpus), *flags, "--trainer.max_epochs", 8, "--run_dir", folder)
    return folder


def test_training_never_shows_a_code_as_text(corpus):
    def texts(**settings):
        pairs = tokenized(corpus, placeholder_rate=0.05, **settings)
        return [pairs.vocabulary.decode(ids) for side in pairs.sample(*pairs.directions) for ids in side]

    assert all("★" in text and "#~" in text for text in texts())  # which also fills the cache
    assert not any("★" in text or "#~" in text for text in texts(protect=PATTERNS))


def test_a_code_that_touches_a_format_field_is_always_masked_too():
    texts = [f"Fuel {number}: §a%s§r" for number in range(60)]
    _, targets = encode_with_spans(vocabulary(), texts, texts, SpanFinder(["§."]))
    assert [vocabulary().decode(ids) for ids in targets] == [f"Fuel {number}: " for number in range(60)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["hub", "stock", "ctranslate2"])
def test_every_export_keeps_the_codes_unasked(run, kind, tmp_path):
    transloom("export", run, tmp_path / "out", "--format", kind)
    translation = transloom("translate", tmp_path / "out", stdin="I love ☆ you #~90210.\n").out
    assert translation.count("☆") == translation.count("#~90210") == 1
    assert "☆" not in transloom("translate", tmp_path / "out", "--no_protect", stdin="I love ☆ you.\n").out
    if kind == "hub":
        [result] = pipeline("translation", str(tmp_path / "out"), trust_remote_code=True)("I love ☆ you #~90210.")
        assert result["translation_text"].count("☆") == result["translation_text"].count("#~90210") == 1


@pytest.mark.slow
def test_a_pairs_rating_does_not_depend_on_its_codes(run):
    codes = ["#~1", "#~90210"]
    first, second = Translator.from_pretrained(run).rate(
        [f"I love you. {code}" for code in codes], [f"我爱你。 {code}" for code in codes]
    )
    assert first == pytest.approx(second)


@pytest.mark.slow
def test_a_fine_tuned_model_inherits_the_patterns(run, corpus, tmp_path):
    command = [*tiny_fit_arguments(corpus), "--model.init_from", run, "--data.protect", "§.", "--run_dir", tmp_path]
    transloom(*command)
    assert read_json(tmp_path / "model" / "config.json")["protected_patterns"] == [*PATTERNS, "§."]
    assert "is finished" in transloom(*command).err


@pytest.mark.slow
@pytest.mark.parametrize(("protect", "stored"), [(PATTERNS[0], PATTERNS[:1]), (PATTERNS, PATTERNS)])
def test_a_trainer_of_ones_own_stores_the_patterns_too(protect, stored, corpus, tmp_path):
    module = TranslationModule(**TINY_MODEL)
    trainer = Trainer(max_steps=2, logger=False, enable_checkpointing=False, limit_val_batches=0)
    trainer.fit(module, datamodule=TranslationData(corpus, protect=protect, **TINY_DATA))
    module.save_pretrained(tmp_path / "model")
    translator = Translator.from_pretrained(tmp_path / "model")
    assert translator.config.protected_patterns == stored
    assert translator.translate(["I love ☆ you."])[0].count("☆") == 1


@pytest.mark.parametrize("value", ["'[A-Z]'", "['[A-Z]']"])
def test_a_config_gives_one_pattern_or_a_list(value):
    parser = SettingsParser()
    parser.add_settings()
    config = yaml.safe_load(f"data: {{protect: {value}}}")
    assert parser.settings_of(parser.parse_configs([config])).data.protect == ["[A-Z]"]


def test_a_task_that_is_no_translation_learns_placeholders_for_its_codes():
    data = DataSettings(source_lang="text", target_lang="summary", protect=["§."])
    assert choose(data, ModelSettings(), Budget(), 100_000, has_gpu=False).data.placeholder_rate > 0


def test_faulty_settings_are_refused_before_the_corpus_is_read(tmp_path):
    command = ["fit", "--data.corpus", tmp_path / "missing", "--run_dir", tmp_path / "run"]
    assert "'§(' is not a valid regular expression" in refusal(*command, "--data.protect", "§(")
    command += ["--data.source_lang", "en", "--data.target_lang", "de"]
    assert "--data.placeholder_rate 0.05" in refusal(*command, "--data.protect", "§.", "--data.placeholder_rate", 0)
    with pytest.raises(Exception, match="protected_patterns"):
        TransloomConfig(protected_patterns="§.")


def test_a_pattern_cannot_hang_a_translation(monkeypatch):
    monkeypatch.setattr("transloom.text.custom_patterns.MAX_SECONDS", 0.05)
    with pytest.raises(InputError, match="takes too long"):
        scripted(str, protect=["(a|aa)+$"]).translate(["a" * 200 + "!"])


@pytest.mark.parametrize(
    "pattern",
    ["a{99999999}", "((a{999}){999}){999}", "(" * 40 + "a" + ")+" * 40, "(?x)a{9 999 999}", "(" * 5000 + ")" * 5000],
    ids=["count", "nested counts", "nested repeats", "spaced count", "nested groups"],
)
def test_a_pattern_that_would_fill_the_memory_is_refused(pattern):
    with pytest.raises(InputError):
        SpanFinder([pattern])


def test_patterns_with_ordinary_counts_are_taken():
    patterns = [r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", r"(\d{1,3}\.){3}\d{1,3}", r"\b[0-9a-f]{128}\b"]
    text = "123e4567-e89b-12d3-a456-426614174000 10.0.0.1 " + "f" * 128
    assert [span.text for span in SpanFinder(patterns).find(text)] == text.split()
