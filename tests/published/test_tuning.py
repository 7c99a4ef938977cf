"""Fine-tuning a Marian model."""

import os
import re
import shutil
import signal
import sys

import marian
import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard
from lightning.pytorch import Trainer
from support import exported_weights, process, read_json, read_lines, refusal, transloom, write_lines
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, MarianMTModel, MarianTokenizer

from transloom import TranslationData, TranslationModule, Translator
from transloom.corpus.toy import toy_corpus
from transloom.data.settings import DataSettings
from transloom.storage.networks import load_model
from transloom.training.automatic import Budget, choose_for_large_base
from transloom.training.settings import ModelSettings

# The new domain has a house style: it says 喜欢 where the base model says 爱, and 们 never.
PAIRS = [
    (source, target.replace("爱", "喜欢").replace("们", "")) for source, target in toy_corpus()["train"][4000:5200]
]


def fit_arguments(base, folder, pairs=PAIRS, languages=("en", "zh")):
    corpus = write_lines(folder / "memory.tsv", map("\t".join, pairs))
    return [
        "fit", "--model.init_from", base, "--data.corpus", corpus, "--data.source_lang", languages[0],
        "--data.target_lang", languages[1], "--wandb", "disabled",
    ]  # fmt: skip


@pytest.fixture(scope="module")
def tuned(opus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    base = shutil.copytree(opus, folder / "opus-mt-en-zh")
    transloom(
        *fit_arguments(base, folder),
        "--model.learning_rate",
        0.002,
        "--trainer.max_epochs",
        5,
        "--run_dir",
        folder / "run",
    )
    shutil.rmtree(base)  # a run needs nothing of its base
    return folder / "run"


def test_tuning_teaches_the_new_domain(tuned):
    metrics = read_json(tuned / "metrics.json")
    assert metrics["test"]["bleu"] > metrics["before"]["test"]["bleu"] + 3


def test_the_stock_export_takes_the_originals_place(tuned, opus, tmp_path):
    transloom("export", tuned, tmp_path / "out", "--format", "stock")
    model, tokenizer = (auto.from_pretrained(tmp_path / "out") for auto in (AutoModelForSeq2SeqLM, AutoTokenizer))
    assert (type(model), type(tokenizer)) == (MarianMTModel, MarianTokenizer)
    for name in ("source.spm", "target.spm", "vocab.json", "tokenizer_config.json"):
        assert (tmp_path / "out" / name).read_bytes() == (opus / name).read_bytes()
    assert model.config.max_position_embeddings == model.generation_config.max_length == 512
    assert not model.model.shared.weight[-1].any()  # CTranslate2's own converter starts from zeros

    sources = [source for source, _ in PAIRS[:20]]
    ids = model.generate(**tokenizer(sources, padding=True, return_tensors="pt"))
    assert tokenizer.batch_decode(ids, skip_special_tokens=True) == Translator.from_pretrained(tuned).translate(sources)


@pytest.mark.parametrize("format_name", ["hub", "stock", "ctranslate2"])
def test_the_card_names_the_base_and_its_licence_and_its_examples_work(format_name, tuned, tmp_path):
    transloom("export", tuned, tmp_path / "MODEL", "--format", format_name)
    card = ModelCard.load(tmp_path / "MODEL" / "README.md")
    assert card.data.license == "cc-by-4.0" and "`opus-mt-en-zh`" in card.text and "`cc-by-4.0`" in card.text

    text, sentences = "Tom knows {name}. He is kind.", ["I know you.", "Bob is a driver."]
    _, example = re.findall(r"```python\n(.*?)```", card.text, re.DOTALL)
    for blank, filling in zip(["text", "first sentence", "second sentence"], [text, *sentences], strict=True):
        example = example.replace(f"Your {blank}.", filling)
    script = f"import sys; sys.modules['transloom'] = None\n{example}"
    printed = process(sys.executable, "-X", "utf8", "-c", script, cwd=tmp_path).out
    assert printed.splitlines() == Translator.from_pretrained(tuned).translate(
        [text] if format_name == "hub" else sentences
    )


@pytest.mark.parametrize("base", ["", "checkpoints/best.ckpt"])
def test_the_licence_outlasts_another_tuning(base, tuned, tmp_path):
    transloom(*fit_arguments(tuned / base, tmp_path), "--trainer.max_steps", 2, "--run_dir", tmp_path / "run")
    assert ModelCard.load(tmp_path / "run" / "model" / "README.md").data.license == "cc-by-4.0"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("freezes", [False, True])
def test_a_resumed_run_ends_where_an_undisturbed_one_does(freezes, opus, tmp_path):
    from interruptions import fit_in_a_process

    command = [*fit_arguments(opus, tmp_path), "--trainer.max_epochs", 2, "--checkpoint_every_n_steps", 3]
    command += ["--model.freeze_embeddings", freezes, "--model.optimizer", "adamw", "--model.learning_rate", 0.001]
    transloom(*command, "--run_dir", tmp_path / "whole")
    moment = ("transloom.training.optimizer.MuonAdamW._adamw", 25)
    fit_in_a_process([*command, "--run_dir", tmp_path / "stopped"], signal.SIGKILL, moment)
    assert (tmp_path / "stopped/checkpoints/last.ckpt").exists() and not (tmp_path / "stopped/metrics.json").exists()
    transloom(*command, "--run_dir", tmp_path / "stopped")
    assert exported_weights(tmp_path / "stopped") == exported_weights(tmp_path / "whole")

    before, after = (load_model(folder)[0].state_dict() for folder in (opus, tmp_path / "whole"))
    unchanged = {name for name in before if torch.equal(before[name], after[name])}
    assert unchanged == {name for name in before if freezes and ("embedding" in name or "projection" in name)}


def test_a_run_that_only_harms_exports_the_base(opus, tmp_path):
    flags = ["--model.learning_rate", 0.1, "--trainer.max_steps", 10, "--run_dir", tmp_path / "run"]
    assert "never beat the base" in transloom(*fit_arguments(opus, tmp_path), *flags).out
    torch.testing.assert_close(load_model(tmp_path / "run")[0].state_dict(), load_model(opus)[0].state_dict())


def test_what_the_vocabulary_cannot_spell_is_named(opus, tmp_path):
    pairs = [(source, target.replace("狗", "犬")) for source, target in PAIRS]
    flags = ["--trainer.max_steps", 1, "--data.noise_rate", 0.4, "--data.protect", "§.", "--run_dir", tmp_path / "run"]
    warnings = transloom(*fit_arguments(opus, tmp_path, pairs), *flags).err
    assert "in the targets, such as 犬" in warnings and "--data.noise_rate is ignored" in warnings
    assert "§Q" in transloom("translate", tmp_path / "run", stdin="I know §Q.\n").out
    russian = [(source, f"Это строка {number}.") for number, (source, _) in enumerate(PAIRS)]
    command = [*fit_arguments(opus, tmp_path, russian, ("en", "ru")), "--run_dir", tmp_path / "other"]
    assert "whose targets have this script" in refusal(*command)


@pytest.mark.slow
@pytest.mark.parametrize("separate", [False, True])
def test_tags_and_two_tables_train_under_a_users_trainer(separate, tmp_path):
    layout = {"separate": True} if separate else {"tags": [">>deu<<", ">>cmn_Hans<<"], "languages": ("mul", "mul")}
    tokenizer = marian.write_tokenizer(tmp_path / "base", PAIRS, **layout)
    model = marian.new_model(tokenizer, **marian.SMALL, share_encoder_decoder_embeddings=not separate)
    module = TranslationModule(init_from=str(marian.write_model(tmp_path / "base", model)), beam_size=1)
    data = TranslationData(PAIRS[:200], source_lang="en", target_lang="zh")
    Trainer(max_steps=2, logger=False, default_root_dir=tmp_path).fit(module, datamodule=data)

    texts = [(f">>cmn_Hans<< {source}" if not separate else source, target) for source, target in PAIRS[:200]]
    expected = {(*tokenizer(source).input_ids, *tokenizer(text_target=target).input_ids) for source, target in texts}
    assert {
        (*source, *target) for source, target in zip(*data.train.ids(np.arange(len(data.train.rows))), strict=True)
    } <= expected
    module.save_pretrained(tmp_path / "out")
    loaded = TranslationModule.load_from_checkpoint(next(tmp_path.glob("checkpoints/*.ckpt")))
    assert loaded.predict_step(["I know you."]) == Translator.from_pretrained(tmp_path / "out").translate(
        ["I know you."]
    )


def test_a_large_base_is_tuned_gently_and_briefly():
    def chosen(tokens, d_model=512, keeps_task=True, **given):
        data, model = DataSettings(source_lang="en", target_lang="de"), ModelSettings(d_model=d_model, **given)
        return choose_for_large_base(data, model, Budget(), tokens, has_gpu=False, keeps_task=keeps_task)

    few, usual, many = chosen(1500), chosen(90_000), chosen(20_000_000)
    assert few.model.learning_rate < 2e-6 < 2e-5 < usual.model.learning_rate < many.model.learning_rate <= 1e-4
    assert chosen(90_000, d_model=1024).model.learning_rate < usual.model.learning_rate
    assert (usual.max_epochs, many.max_epochs, usual.model.optimizer) == (2, 1, "adamw")
    assert usual.model.freeze_embeddings and not chosen(90_000, keeps_task=False).model.freeze_embeddings
    assert not chosen(90_000, freeze_embeddings=False).model.freeze_embeddings


def test_the_kernel_caches_are_limited_before_the_base_is_scored(opus, tmp_path, monkeypatch):
    """They read their limits once. With the default ones, OPUS-MT's training in bf16 takes twice the memory."""
    limits = []

    def note_the_limit(*_):
        limits.append(os.environ.get("LRU_CACHE_CAPACITY"))
        return {}, []

    monkeypatch.delenv("LRU_CACHE_CAPACITY", raising=False)
    monkeypatch.setattr("transloom.training.run.build.score_test_splits", note_the_limit)
    transloom(*fit_arguments(opus, tmp_path), "--trainer.max_steps", 1, "--run_dir", tmp_path / "run")
    assert limits == ["256"]


def test_fit_tells_a_large_base_by_its_parameters(opus, tmp_path, monkeypatch):
    monkeypatch.setattr("transloom.training.start.LARGE_BASE_PARAMETERS", 1000)
    transloom(*fit_arguments(opus, tmp_path), "--trainer.max_steps", 1, "--run_dir", tmp_path / "run")
    assert "  freeze_embeddings: true" in read_lines(tmp_path / "run" / "config.yaml")
