"""A subclass of the model in the user's own file: its check, its run, and who may run its code."""

import json
import shutil
import sys

import pytest
import torch
import variants
from lightning import Trainer
from support import TINY_DATA, TINY_MODEL, exported_weights, read_json, refusal, transloom, write_lines
from transformers import AutoModelForSeq2SeqLM

from transloom import Trace, TranslationData, TranslationModule, Translator, TransloomForConditionalGeneration, fit
from transloom.common.errors import InputError
from transloom.search.cached_stepper import CachedStepper
from transloom.search.fast_paths import choose_stepper
from transloom.search.policy import SearchPolicy
from transloom.search.torch_backend import TorchBackend
from transloom.storage.variant import import_variant
from transloom.storage.variant_code import code_of
from transloom.training.fused_loss import fused_loss
from transloom.training.loss import plain_loss
from transloom.training.variant_check import check_variant

# It leaves a file behind whenever its code runs. Its names are those of two of our own files.
LAYERS = """
from pathlib import Path
from transloom import TransloomConfig, TransloomForConditionalGeneration as Base
from errors import Squared  # 平方

Path("code-has-run").touch()

class MyConfig(TransloomConfig):
    power: int = 1

class MyModel(Base):
    config: MyConfig

    def __init__(self, config):
        super().__init__(config)
        self.decoder.layers[0].feed_forward = Squared(config)
        self.power = config.power

if __name__ == "__main__":
    from transloom import fit
"""
ERRORS = """
from transloom.model.layers import FeedForward

class Squared(FeedForward):
    def forward(self, x):
        return self.contract(self.expand(x).relu() ** 2)
"""
MINE = ["--model.network", "layers.MyModel", "--model.network_args", '{"power": 2}']


def forget_imports():
    """Makes the next command start as a new process would."""
    for name in list(sys.modules):
        if name in ("layers", "errors") or name.startswith("transloom_variant_"):
            del sys.modules[name]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # an edit within a second would go unnoticed
    write_lines(tmp_path / "layers.py", [LAYERS])
    write_lines(tmp_path / "errors.py", [ERRORS])
    yield tmp_path
    forget_imports()


def small(network_class):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "d_model": 16, "d_ff": 24, "num_heads": 2, "encoder_layers": 1, "decoder_layers": 2}
    return network_class(network_class.config_class(**sizes))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("IgnoresTheCache", "cached decoding than in uncached"),
        ("SeesTheFuture", "see later ones"),
        ("SeesThePadding", "padded batch"),
        ("LosesItsBuffer", "saved and loaded"),
        ("OwnLoss", "its own loss"),
        ("Crashes", r"variants\.py, line \d+: RuntimeError"),
    ],
)
def test_a_faulty_variant_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        check_variant(small(getattr(variants, name)))


@pytest.mark.parametrize("name", ["ScaledLogits", "BiasedOutput", "Windowed"])
def test_a_variant_that_the_fast_search_would_get_wrong_is_searched_through_its_forward(name):
    model = small(getattr(variants, name))
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(0.2 * torch.randn_like(weight))
    random_state = torch.get_rng_state()
    check_variant(model)
    assert model.training and torch.equal(torch.get_rng_state(), random_state)

    backend, sources = TorchBackend(model), [[5, 9, 14, 2], [7, 2], [8, 8, 30, 31, 32, 2]]
    found = backend.search(sources, SearchPolicy(start_id=1, end_id=2, banned_ids=[0, 1], beam_size=3), batch_size=9)
    best = [hypotheses[0] for hypotheses in found]
    rated = backend.rate(sources, [hypothesis.ids for hypothesis in best], batch_size=9)
    assert [hypothesis.score for hypothesis in best] == pytest.approx(rated, abs=1e-4)


def test_a_variant_with_other_layers_keeps_the_fast_search_unless_no_search_is_right(folder):
    assert isinstance(choose_stepper(small(import_variant("layers.MyModel")))(4), CachedStepper)
    model = small(variants.IgnoresTheCache)
    torch.nn.init.ones_(model.decoder.layers[0].feed_forward.gate)
    with pytest.raises(InputError, match="in a beam search"):
        choose_stepper(model)


def test_the_plain_loss_has_the_value_and_the_gradients_of_the_fused_one():
    torch.manual_seed(0)
    weights = hidden, table = torch.randn(6, 4, requires_grad=True), torch.randn(9, 4, requires_grad=True)
    targets = torch.tensor([3, 3, 8, 8, 1, 1])
    plain, fused = plain_loss(hidden @ table.T, targets, 0.1, 0.5), fused_loss(hidden, table, targets, 0.1, 0.5)
    torch.testing.assert_close(plain, fused)
    torch.testing.assert_close(torch.autograd.grad(plain, weights), torch.autograd.grad(fused, weights))


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("layers.py", "", "give my_file.MyModel"),
        ("missing.MyModel", "", "no missing.py in"),
        ("layers.MyModle", "", "has no MyModle"),
        ("layers.MyConfig", "", "must be a subclass"),
        ("layers.MyModel", "import missing", r"layers\.py, line 1: ModuleNotFoundError"),
        ("layers.MyModel", "import transloom", "from MODULE import NAME"),
        ("layers.MyModel", "import errors", "from MODULE import NAME"),
        ("layers.MyModel", "from transloom.model import layers", "from the file that defines it"),
        ("layers.MyModel", "from transloom import Translator", "holds only `transloom.model`"),
    ],
)
def test_a_variant_that_cannot_be_imported_or_exported_is_refused(name, line, cause, folder):
    write_lines(folder / "layers.py", [line, LAYERS])
    with pytest.raises(InputError, match=cause):
        import_variant(name)


def test_a_class_may_stand_for_its_name_unless_it_has_no_file():
    assert TranslationModule(network=variants.Windowed).settings.network == "variants.Windowed"
    with pytest.raises(InputError, match="a file of its own"):
        TranslationModule(network=type("Mine", (TransloomForConditionalGeneration,), {"__module__": "__main__"}))


def test_stored_code_imports_nothing_but_itself_and_libraries(folder):
    files = code_of(import_variant("layers.MyModel")).files
    assert {"own_layers.py", "own_errors.py", "layers.py"} < files.keys()
    assert "from .own_errors import Squared  # 平方" in files["own_layers.py"]
    assert not [name for name, code in files.items() if "from transloom" in code]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model.network", "layers.MyModel", "--model.network_args", '{"powre": 2}'], "Those are: power"),
        (["--model.network", "layers.MyModel", "--model.network_args", '{"d_ff": 2}'], "--model.d_ff"),
        (["--model.network_args", '{"power": 2}'], "There are none"),
        (["--model.network", "variants.SeesTheFuture"], "see later ones"),
    ],
)
def test_fit_refuses_a_mistake_before_it_makes_a_folder(flags, cause, tiny_fit, folder):
    assert cause in refusal(*tiny_fit, *flags, "--run_dir", "run")
    assert not (folder / "run").exists()


@pytest.mark.slow
def test_training_goes_through_a_variants_own_forward(tiny_corpus, folder):
    config = write_lines(folder / "gain.yaml", ["model:", "  network_args:", "    gain: 0.5"])
    data = {"corpus": tiny_corpus, "source_lang": "en", "target_lang": "zh", "vocab_size": 600}
    model = {"network": variants.ScaledLogits, "d_model": 16, "num_heads": 2, "encoder_layers": 1, "decoder_layers": 1}
    run = fit(config, run_dir="run", data=data, model=model, trainer={"max_steps": 3}, wandb="disabled")
    # With Transloom imported, the Auto class must not take the standard model.
    loaded = AutoModelForSeq2SeqLM.from_pretrained(run / "model", trust_remote_code=True)
    assert loaded.config.gain == 0.5 and 0 < abs(loaded.scale.item() - 0.5) < 0.1
    with pytest.raises(ValueError, match="is a ScaledLogits"):
        TransloomForConditionalGeneration.from_pretrained(run / "model")


def test_stored_code_runs_only_with_trust(tiny_fit, tiny_corpus, folder):
    printed = transloom(*tiny_fit, *MINE, "--run_dir", "run", "--trust_remote_code").out
    assert "transloom translate run --trust_remote_code" in printed
    assert "trust_remote_code" not in (folder / "run/run.json").read_text("utf-8")
    assert "trust_remote_code" not in (folder / "run/config.yaml").read_text("utf-8")
    record = read_json(folder / "run/run.json")
    record["settings"]["trust_remote_code"] = True
    (folder / "run/run.json").write_text(json.dumps(record), encoding="utf-8")

    tuning = [*tiny_fit, "--trainer.max_steps", 1, "--model.init_from"]
    commands = [
        ["translate", "run"],
        ["rate", "run", tiny_corpus / "test.tsv"],
        ["evaluate", "run"],
        ["explain", "run", "I love you.", "--output", "page.html"],
        ["export", "run", "out"],
        *([command, "--run_dir", "run"] for command in ("validate", "test", "predict")),
        [*tuning, "run", "--run_dir", "tuned"],
        [*tuning, "run/checkpoints/best.ckpt", "--run_dir", "tuned-from-checkpoint"],
    ]
    forget_imports()
    (folder / "code-has-run").unlink()
    for command in [*commands, ["serve", "run", "--port", 0]]:
        assert "--trust_remote_code runs" in refusal(*command)
    for load in (lambda: Translator.from_pretrained("run"), lambda: Trace.from_pretrained("run", "I love you.")):
        with pytest.raises(InputError, match="trust_remote_code=True"):
            load()
    assert "is finished" in transloom("fit", "--run_dir", "run").err
    assert not (folder / "code-has-run").exists()

    (folder / "layers.py").unlink()
    (folder / "errors.py").unlink()
    results = {command[0]: transloom(*command, "--trust_remote_code") for command in commands}
    assert results["predict"].out == (folder / "run/test_translations.txt").read_text("utf-8")
    assert (folder / "out/model.safetensors").read_bytes() == exported_weights(folder / "run")
    for run in ("tuned", "tuned-from-checkpoint"):
        config = Translator.from_pretrained(run, trust_remote_code=True).config
        assert (config.architectures, config.power) == (["MyModel"], 2)
    assert "cannot express" in refusal("export", "run", "stock", "--format", "stock", "--trust_remote_code")


def test_a_variant_resumes_exactly_and_only_with_its_own_code(tiny_fit, folder, monkeypatch):
    command = [*tiny_fit, *MINE, "--checkpoint_every_n_steps", 2]
    transloom(*command, "--run_dir", "whole")

    def fill_the_disk(self, optimizer):
        if self.global_step == 5:
            raise OSError("The disk is full.")
        set_rate(self, optimizer)

    set_rate = TranslationModule.on_before_optimizer_step
    with monkeypatch.context() as patch:
        patch.setattr(TranslationModule, "on_before_optimizer_step", fill_the_disk)
        assert "disk is full" in refusal(*command, "--run_dir", "run")
    shutil.copytree(folder / "run", folder / "copy")

    forget_imports()
    (folder / "code-has-run").unlink()
    assert "--model.network layers.MyModel" in refusal("fit", "--run_dir", "run")
    assert not (folder / "code-has-run").exists()
    assert "was {'power': 2}" in refusal(*command, "--model.network_args", '{"power": 3}', "--run_dir", "run")

    write_lines(folder / "errors.py", [ERRORS.replace("** 2", "** 3")])
    for run in ("run", "whole"):
        assert "layers.MyModel was edited" in refusal(*command, "--run_dir", run)
    assert "Resuming" in transloom("fit", "--run_dir", "copy", "--trust_remote_code").err

    forget_imports()
    write_lines(folder / "errors.py", ["# A new comment.", ERRORS])
    assert "Resuming" in transloom(*command, "--run_dir", "run").err
    assert exported_weights(folder / "run") == exported_weights(folder / "copy") == exported_weights(folder / "whole")


@pytest.mark.slow
def test_a_variant_trains_under_a_plain_trainer_and_its_checkpoint_runs_no_code_by_itself(tiny_corpus, folder):
    module = TranslationModule(**TINY_MODEL, network="layers.MyModel", network_args={"power": 2})
    trainer = Trainer(max_steps=2, logger=False, limit_val_batches=0, enable_progress_bar=False)
    trainer.fit(module, datamodule=TranslationData(corpus=tiny_corpus, **TINY_DATA))
    module.save_pretrained("mine")
    assert Translator.from_pretrained("mine", trust_remote_code=True).config.power == 2

    checkpoint = torch.load(trainer.checkpoint_callback.best_model_path, weights_only=True)
    checkpoint["hyper_parameters"] |= {"network": "layers.MyModel", "trust_remote_code": True}
    torch.save(checkpoint, "edited.ckpt")
    forget_imports()
    (folder / "code-has-run").unlink()
    with pytest.raises(InputError, match="trust_remote_code=True"):
        TranslationModule.load_from_checkpoint("edited.ckpt")
    assert not (folder / "code-has-run").exists()

    for word in ({"trust_remote_code": True}, {"network": "layers.MyModel"}):
        loaded = TranslationModule.load_from_checkpoint("edited.ckpt", **word)
        assert loaded.network.power == 2
        torch.testing.assert_close(loaded.state_dict(), module.state_dict(), rtol=0, atol=0)
        assert "trust_remote_code" not in loaded.hparams


def test_a_variant_starts_from_a_standard_models_weights(trained, tiny_fit, folder):
    flags = ["--model.init_from", trained.model, "--model.network", "variants.BiasedOutput", "--trainer.max_steps", 1]
    assert "output_projection.bias" in transloom(*tiny_fit, *flags, "--run_dir", "run").err
    assert transloom("translate", "run", "--trust_remote_code", stdin="I love you.\n").out == "我爱你。\n"
