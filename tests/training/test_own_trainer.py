"""The module and the data module in a script of one's own, under a plain Lightning Trainer."""

import csv
import sys

import pytest
import torch
import yaml
from lightning.pytorch import Callback, LightningModule, Trainer, seed_everything
from lightning.pytorch.callbacks import EarlyStopping, EMAWeightAveraging, ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger
from safetensors.torch import load
from support import ROOT, TINY_DATA, TINY_MODEL, exported_weights, process, read_json, read_lines, transloom
from torch.utils.data import DataLoader
from transformers import AutoTokenizer

from transloom import TranslationData, TranslationModule, Translator, TransloomForConditionalGeneration, fit
from transloom.common.errors import InputError

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def unseeded_in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("PL_GLOBAL_SEED", "")  # so that it is restored, also if the test seeds
    monkeypatch.delenv("PL_GLOBAL_SEED")
    monkeypatch.chdir(tmp_path)


def trainer(**arguments):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "num_sanity_val_steps": 0}
    return Trainer(**quiet | arguments)


def train(corpus, module=None, ckpt_path=None, **arguments):
    module, own_trainer = module or TranslationModule(**TINY_MODEL), trainer(**arguments)
    own_trainer.fit(module, datamodule=TranslationData(corpus, **TINY_DATA), ckpt_path=ckpt_path)
    return module, own_trainer


def assert_same_weights(module, state):
    torch.testing.assert_close(module.state_dict(), state, atol=0, rtol=0)


class Rates(Callback):
    def __init__(self):
        self.seen = []

    def on_train_batch_end(self, trainer, *_):
        self.seen.append(trainer.optimizers[0].param_groups[0]["lr"])


@pytest.mark.parametrize("seed", [None, 7])
def test_it_trains_the_very_weights_that_fit_does(seed, tiny_corpus):
    """Sixteen epochs get more dropout than a short run, and all that is left on auto must be chosen alike."""
    budget = {"max_epochs": 16, "limit_train_batches": 2, "accumulate_grad_batches": 2, "check_val_every_n_epoch": 16}
    if seed:
        seed_everything(seed)
    module, _ = train(tiny_corpus, num_sanity_val_steps=2, **budget)
    data = TINY_DATA | {"corpus": tiny_corpus}
    run = fit(data=data, model=TINY_MODEL, trainer=budget, seed_everything=seed or 1, wandb="disabled")
    assert_same_weights(module, torch.load(run / "checkpoints" / "last.ckpt")["state_dict"])
    assert module.hparams["dropout"] == yaml.safe_load((run / "config.yaml").read_bytes())["model"]["dropout"] == 0.1


def test_scores_predictions_and_the_saved_folder_agree(trained, tmp_path):
    data = TranslationData(trained.corpus, source_lang="en", target_lang="zh", batch_tokens=512)
    module, own_trainer = TranslationModule(init_from=trained.model), trainer(max_steps=2)
    own_trainer.fit(module, data)
    [scores] = own_trainer.test(module, data, verbose=False)
    [translations] = own_trainer.predict(module, data)
    for _ in range(2):  # it may replace its own earlier folder
        module.save_pretrained("mine")

    assert {path.name for path in (tmp_path / "mine").iterdir()} == {path.name for path in trained.model.iterdir()}
    assert Translator.from_pretrained("mine").translate(data.held_out["test"]["en", "zh"].sources) == translations
    assert transloom("evaluate", "mine", trained.corpus, "--json").json()["bleu"] == pytest.approx(scores["test/bleu"])
    assert scores["test/bleu"] > 40
    card = (tmp_path / "mine" / "README.md").read_text("utf-8")
    assert f"| test | BLEU | {scores['test/bleu']:.2f} |" in card and "in 2 steps" in card

    # A score of other pairs does not go on the card, where it would pass for the test split's.
    other = TranslationData(test=[("I love you.", "我爱你。")], source_lang="en", target_lang="zh")
    own_trainer.test(module, other, verbose=False)
    module.save_pretrained("mine")
    assert (tmp_path / "mine" / "README.md").read_text("utf-8") == card
    assert own_trainer.predict(module, DataLoader(["I love you."])) == [module.assessment.translations]


def test_saving_overwrites_nothing_but_a_model(trained, tmp_path):
    with pytest.raises(InputError, match="no network yet"):
        TranslationModule().save_pretrained("mine")
    module = TranslationModule.load_from_checkpoint(trained.run / "checkpoints" / "best.ckpt")
    (tmp_path / "README.md").write_text("my notes", encoding="utf-8")
    for folder in (tmp_path, trained.model):
        with pytest.raises(InputError, match="already exists"):
            module.save_pretrained(folder)
    module.save_pretrained("mine/model")
    assert exported_weights(tmp_path / "mine") == exported_weights(trained.run)


def test_a_checkpoint_of_the_last_release_loads():
    run = ROOT / "tests" / "fixtures" / "format-1" / "from-4fcb931" / "runs" / "finished"
    weights = TranslationModule.load_from_checkpoint(run / "checkpoints" / "best.ckpt").network.state_dict()
    assert all(torch.equal(weights[name], value) for name, value in load(exported_weights(run)).items())


@pytest.mark.parametrize(
    "saving", [{"every_n_train_steps": 4}, {"every_n_epochs": 1}, {"save_on_train_epoch_end": False}]
)
def test_lightnings_own_checkpoints_resume_to_the_same_weights(saving, tiny_corpus, tmp_path):
    def saver():
        return ModelCheckpoint(tmp_path / "saved", save_top_k=-1, **saving)

    whole, _ = train(tiny_corpus, max_epochs=3, callbacks=[saver()])
    first = min((tmp_path / "saved").iterdir(), key=lambda path: torch.load(path)["global_step"])
    resumed, _ = train(tiny_corpus, ckpt_path=first, max_epochs=3, callbacks=[saver()])
    assert_same_weights(resumed, whole.state_dict())
    assert resumed.provenance.steps == whole.provenance.steps


def test_a_checkpoint_loads_tests_trains_on_and_exports(tiny_corpus, trained):
    module, first_trainer = train(tiny_corpus, max_epochs=1)
    path = first_trainer.checkpoint_callback.best_model_path
    loaded = TranslationModule.load_from_checkpoint(path)
    assert_same_weights(loaded, module.state_dict())
    assert loaded.hparams["d_model"] == 16 and str(tiny_corpus) not in str(torch.load(path))
    transloom("export", path, "exported")

    data = TranslationData(tiny_corpus, **TINY_DATA)
    expected = first_trainer.test(module, verbose=False, datamodule=data)
    assert trainer().test(TranslationModule(), data, ckpt_path=path, verbose=False) == expected

    train(trained.corpus, loaded, max_steps=2)
    assert loaded.vocabulary.serialized == module.vocabulary.serialized
    assert not torch.equal(loaded.network.output_projection.weight, module.network.output_projection.weight)
    with pytest.raises(InputError, match="another vocabulary"):
        train(trained.corpus, ckpt_path=path, max_epochs=2)
    with pytest.raises(InputError, match="another direction"):
        swapped = {"source_lang": "zh", "target_lang": "en", "source_column": "2", "target_column": "1"}
        trainer(max_steps=1).fit(loaded, TranslationData(tiny_corpus, **swapped))


def test_callbacks_and_loggers_see_the_last_validation(tiny_corpus):
    saver, logger = ModelCheckpoint(monitor="validation/bleu", mode="max"), CSVLogger("logs")
    callbacks = [saver, EarlyStopping("validation/bleu", mode="max"), EarlyStopping("train/loss")]
    train(tiny_corpus, max_steps=3, callbacks=callbacks, logger=logger)
    assert torch.load(saver.best_model_path)["global_step"] == 3
    with open(f"{logger.log_dir}/metrics.csv", encoding="utf-8") as file:  # noqa: PTH123
        assert {"train/loss", "validation/bleu"} <= set(csv.DictReader(file).fieldnames)


def test_the_schedule_follows_the_trainers_time(tiny_corpus, monkeypatch):
    rates = Rates()
    monkeypatch.setattr(
        "transloom.training.budget.time", type("Clock", (), {"monotonic": lambda: 60 * len(rates.seen)})
    )
    train(tiny_corpus, max_time="00:00:30:00", callbacks=[rates], limit_val_batches=0)
    assert 27 <= len(rates.seen) <= 30 and max(rates.seen) == pytest.approx(0.005) and rates.seen[-1] < 0.0007


@pytest.mark.parametrize(("has_scheduler", "expected"), [(False, [0.1, 0.1, 0.1]), (True, [0.05, 0.025, 0.0125])])
def test_an_optimizer_of_ones_own_keeps_its_rate(has_scheduler, expected, tiny_corpus):
    class WithSGD(TranslationModule):
        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), lr=0.1)
            scheduler = {"scheduler": torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5), "interval": "step"}
            return ([optimizer], [scheduler]) if has_scheduler else optimizer

    rates = Rates()
    train(tiny_corpus, WithSGD(**TINY_MODEL), max_steps=3, callbacks=[rates])
    assert rates.seen == pytest.approx(expected)


def test_a_share_of_the_validation_split(tiny_corpus):
    module, _ = train(tiny_corpus, max_steps=1, limit_val_batches=0.25)
    assert len(module.assessment.pairs) == 3


def test_the_data_serves_without_a_trainer_and_for_any_module(tiny_corpus):
    unaltered = {"placeholder_rate": 0, "noise_rate": 0}
    data = TranslationData(tiny_corpus, **unaltered, **TINY_DATA)
    data.setup("fit")
    source = data.train.vocabulary.decode(next(iter(data.train_dataloader()))["source"][0].tolist())
    assert source in [line.split("\t")[0] for line in read_lines(tiny_corpus / "train.tsv")]

    class Counter(LightningModule):
        tokens = 0

        def training_step(self, batch):
            self.tokens += batch["update_tokens"]

        def configure_optimizers(self):
            return None

    counter = Counter()
    trainer(max_epochs=1, enable_checkpointing=False).fit(counter, datamodule=data)
    assert counter.tokens == data.train.target_lengths.sum()


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda _: TranslationModule(d_modle=8), "Is it d_model"),
        (lambda _: TranslationModule(optimizer="sgd"), "adamw"),
        (lambda _: TranslationModule(patience=3), "EarlyStopping"),
        (lambda corpus: TranslationData(corpus), "both languages"),
        (lambda corpus: train(corpus, max_epochs=-1), "needs a budget"),
        (lambda _: trainer(max_steps=1).fit(TranslationModule(), DataLoader([1])), "trains on TranslationData"),
        (lambda corpus: trainer().test(TranslationModule(), TranslationData(corpus, **TINY_DATA)), "no network yet"),
    ],
)
def test_a_mistake_names_its_cause(mistake, cause, tiny_corpus):
    with pytest.raises(InputError, match=cause):
        mistake(tiny_corpus)


def test_two_processes_make_the_same_updates(tiny_corpus, tmp_path):
    (tmp_path / "script.py").write_text(
        f"""
import lightning, transloom
module = transloom.TranslationModule(dropout=0, **{TINY_MODEL})
data = transloom.TranslationData({str(tiny_corpus)!r}, **{TINY_DATA})
lightning.Trainer(max_steps=3, devices=2, strategy="ddp").fit(module, data)
module.save_pretrained("two/model")
""",
        encoding="utf-8",
    )
    process(sys.executable, "script.py")
    alone, _ = train(tiny_corpus, TranslationModule(dropout=0, **TINY_MODEL), max_steps=3)
    for name, weight in load(exported_weights(tmp_path / "two")).items():
        torch.testing.assert_close(weight, alone.network.state_dict()[name], atol=1e-4, rtol=0)
    assert read_json(tmp_path / "two" / "model" / "config.json")["target_lang"] == "zh"


def test_a_callback_that_copies_the_weights_finds_them_there(tiny_corpus):
    plain, _ = train(tiny_corpus, max_steps=4)
    averaged, own_trainer = train(tiny_corpus, max_steps=4, callbacks=[EMAWeightAveraging(decay=0.5)])
    assert not torch.equal(averaged.network.output_projection.weight, plain.network.output_projection.weight)
    loaded = TranslationModule.load_from_checkpoint(own_trainer.checkpoint_callback.best_model_path)
    assert_same_weights(loaded, averaged.state_dict())


def test_a_trial_run_changes_nothing_of_the_real_one(tiny_corpus):
    tried, _ = train(tiny_corpus, fast_dev_run=True)
    train(tiny_corpus, tried, max_steps=3)
    assert_same_weights(tried, train(tiny_corpus, max_steps=3)[0].state_dict())


def test_a_second_fit_keeps_its_rate_unless_the_corpus_or_the_hyperparameter_is_another(tiny_corpus, trained):
    module, _ = train(tiny_corpus, max_steps=1)
    assert train(tiny_corpus, module, max_steps=1)[0].settings.learning_rate == 0.005
    assert train(trained.corpus, module, max_steps=1)[0].settings.learning_rate < 0.001
    module.hparams.learning_rate = 0.03  # as Lightning's Tuner does
    assert train(tiny_corpus, module, max_steps=1)[0].settings.learning_rate == 0.03


def test_settings_that_are_given_with_a_checkpoint_take_effect(trained):
    module = TranslationModule.load_from_checkpoint(trained.run / "checkpoints/best.ckpt", dropout=0.4, beam_size=1)
    assert {part.p for part in module.modules() if isinstance(part, torch.nn.Dropout)} == {0.4}
    module.save_pretrained("mine")
    assert Translator.from_pretrained("mine").search(["I love you."])[0].text == "我爱你。"
    assert TransloomForConditionalGeneration.from_pretrained("mine").generation_config.num_beams == 1


def test_a_model_with_added_tokens_is_scored_and_then_fine_tuned(trained, tiny_corpus):
    model, tokenizer = (
        kind.from_pretrained(trained.model) for kind in (TransloomForConditionalGeneration, AutoTokenizer)
    )
    tokenizer.add_tokens(["Transloom"])
    model.resize_token_embeddings(len(tokenizer))
    for part in (model, tokenizer):
        part.save_pretrained("mine")
    module = TranslationModule(init_from="mine")
    [scores] = trainer().validate(module, TranslationData(tiny_corpus, **TINY_DATA), verbose=False)
    assert scores["validation/bleu"] > 80
    train(tiny_corpus, module, max_steps=1)[0].save_pretrained("mine")
    assert Translator.from_pretrained("mine").translate(["I love you."]) == ["我爱你。"]


@pytest.mark.parametrize(
    "loader", [["A dog.", "A cat."], DataLoader([{"en": "a", "zh": "b"}]), DataLoader([("a", "b")])]
)
def test_batches_of_another_kind_are_refused(loader, trained):
    module = TranslationModule.load_from_checkpoint(trained.run / "checkpoints/best.ckpt")
    for loop in (trainer().predict, trainer().test):
        with pytest.raises(InputError, match="TranslationData"):
            loop(module, loader)


def test_a_network_that_could_not_be_loaded_again_is_refused(tiny_corpus):
    class WithAnAdapter(TranslationModule):
        def setup(self, stage):
            self.network.encoder.adapter = torch.nn.Linear(2, 2)

    with pytest.raises(InputError, match="could not be loaded"):
        train(tiny_corpus, WithAnAdapter(**TINY_MODEL), max_steps=1)
    module, _ = train(tiny_corpus, WithAnAdapter(**TINY_MODEL), max_steps=1, enable_checkpointing=False)
    with pytest.raises(InputError, match="could not be loaded"):
        module.save_pretrained("mine")


def test_fit_takes_another_progress_bar(tiny_corpus, capsys):
    settings = {"max_steps": 1, "callbacks": [TQDMProgressBar()]}
    fit(data=TINY_DATA | {"corpus": tiny_corpus}, model=TINY_MODEL, trainer=settings, wandb="disabled")
    assert "Epoch 0" in capsys.readouterr().out
