"""Checks and times Transloom on a GPU. scripts/check_gpu.sh runs this, and docs/platforms.md explains its table."""

import argparse
import math
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from copy import deepcopy
from functools import partial
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import transformers
import yaml
from measuring import SIZES, TRANSLOOM, logged_rate, print_table, read_log, read_metrics, read_split

from transloom import TranslationData, Translator, fit
from transloom.data.batching import pad
from transloom.search.devices import default_device
from transloom.search.policy import length_limit
from transloom.storage.export import read_trained_model, write_export
from transloom.storage.networks import load_model
from transloom.storage.stock import stock_config
from transloom.training.fused_loss import fused_loss
from transloom.training.hardware import describe_device, fastest_precision
from transloom.training.loss import label_smoothed_loss

# Each is well below what a CPU reaches, so that a miss is a fault and not the luck of a seed.
MIN_BLEU = {"multi30k": 36, "quickstart": 90}
TINY_MODEL = {"d_model": 32, "d_ff": 64, "num_heads": 2, "encoder_layers": 1, "decoder_layers": 1}
MIN_SAME_LINES = 0.98  # rounding may decide a close call another way
LOG_EVERY_STEPS = 5
GENERATE_BATCH = 256

Result = tuple[bool | None, str]  # whether a check has passed, or None for a timing, and what was measured


class GpuCheck:
    """Each public method is a row of the table. The later ones use the two runs that the first two make."""

    def __init__(self, corpus: str | None, tiny: bool, scratch: Path) -> None:
        self.device, self.tiny, self.scratch = default_device(), tiny, scratch
        self.recipe = "multi30k" if corpus else "quickstart"
        self.recipe_run, self.base_run = scratch / "recipe", scratch / "base"
        self.settings: dict[str, Any] = {
            "wandb": "disabled",
            "data": {"corpus": corpus} if corpus else {},
            "model": TINY_MODEL if tiny else {},
            "trainer": {"log_every_n_steps": LOG_EVERY_STEPS} | ({"max_steps": 60} if tiny else {}),
        }

    def train_recipe(self) -> Result:
        seconds = self._timed(partial(fit, self.recipe, run_dir=self.recipe_run, **self.settings))
        bleu = read_metrics(self.recipe_run)["test"]["bleu"]
        has_passed = _has_learned(self.recipe_run) if self.tiny else bleu >= MIN_BLEU[self.recipe]
        return has_passed, f"{self.recipe}: test BLEU {bleu:.2f}, in {seconds:.0f} s"

    def train_base_size(self) -> Result:
        model = SIZES["base"] | self.settings["model"] | {"learning_rate": 5e-4, "warmup_fraction": 0.3}
        settings = self.settings | {
            "model": model,
            "data": self.settings["data"] | {"batch_tokens": 512 if self.tiny else 8192},
            "trainer": {"log_every_n_steps": LOG_EVERY_STEPS, "max_steps": 30 if self.tiny else 300},
        }
        settings["trainer"] |= {"max_epochs": -1, "check_val_every_n_epoch": 1000}
        seconds = self._timed(partial(fit, self.recipe, run_dir=self.base_run, **settings))
        losses = _column(self.base_run, "train/loss")
        return _has_learned(self.base_run), f"loss {losses[0]:.2f} to {losses[-1]:.2f}, in {seconds:.0f} s"

    def kill_and_resume(self) -> Result:
        run, config = self.scratch / "killed", self.scratch / "killed.yaml"
        every = read_metrics(self.recipe_run)["steps"] // 4
        config.write_text(yaml.safe_dump(self.settings | {"checkpoint_every_n_steps": every}), encoding="utf-8")
        command = [*TRANSLOOM, "fit", "--config", self.recipe, "--config", str(config), "--run_dir", str(run)]
        with subprocess.Popen(command, stdout=sys.stderr) as process:
            while process.poll() is None and not (run / "checkpoints" / "last.ckpt").exists():
                time.sleep(0.01)
            process.kill()
        if (run / "metrics.json").exists():
            return False, "it had finished before it could be killed"
        fit(run_dir=run)
        ours, undisturbed = (read_metrics(folder)["validation"]["loss"] for folder in (run, self.recipe_run))
        has_same_batches = _column(run, "train/tokens") == _column(self.recipe_run, "train/tokens")
        has_passed = has_same_batches and math.isclose(ours, undisturbed, rel_tol=0.05)
        return has_passed, f"validation loss {ours:.4f}, and {undisturbed:.4f} undisturbed"

    def compare_gradients(self, in_bf16: bool) -> Result:
        """Compares the fast loss on the device with the plain one on the CPU, in 32 bits."""
        network, vocabulary = load_model(self.recipe_run)
        pairs = read_split(self.recipe_run)[:200]
        source, target = (pad(vocabulary.encode([pair[side] for pair in pairs]), 0) for side in ("source", "target"))

        def loss_and_gradient(device: torch.device, is_fast: bool) -> tuple[float, torch.Tensor]:
            model, ids, labels = deepcopy(network).to(device), source.to(device), target.to(device)
            with torch.autocast(device.type, torch.bfloat16, enabled=is_fast and in_bf16):
                memory = model.encoder(ids, ids != 0).last_hidden_state
                decoded = model.decoder(model.prepare_decoder_input_ids_from_labels(labels), memory, ids != 0)
                hidden, targets = decoded.last_hidden_state[labels != 0], labels[labels != 0]
                if is_fast:
                    loss = fused_loss(hidden, model.output_projection.weight, targets, 0.1)
                else:
                    loss = label_smoothed_loss(model.output_projection(hidden), targets, 0.1)
            gradients = torch.autograd.grad(loss, list(model.parameters()))
            return loss.item(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()

        loss, gradient = loss_and_gradient(self.device, is_fast=True)
        cpu_loss, cpu_gradient = loss_and_gradient(torch.device("cpu"), is_fast=False)
        errors = abs(loss / cpu_loss - 1), float((gradient - cpu_gradient).norm() / cpu_gradient.norm())
        return max(errors) < (0.1 if in_bf16 else 0.005), "relative errors of {:.1e} and {:.1e}".format(*errors)

    def compare_search(self) -> Result:
        return self._compare_with_cpu([Translator.from_pretrained(self.recipe_run)])

    def export(self) -> Result:
        formats: list[Any] = ["hub", "stock", *(["ctranslate2"] if find_spec("ctranslate2") else [])]
        for name in formats:
            write_export(read_trained_model(str(self.recipe_run)), self.scratch / name, name)
        # CTranslate2 stops its search by another rule, so it is only loaded. Its export has checked its probabilities.
        translators = [Translator.from_pretrained(self.scratch / name) for name in formats]
        has_passed, measured = self._compare_with_cpu(translators[:2])
        return has_passed, f"{', '.join(formats)}; {measured}"

    def time_training(self, run: Path) -> Result:
        """Times a bare loop over MarianMTModel, with the run's sizes, batches and precision."""
        rows = read_log(run, "train/loss")
        our_rate = logged_rate(rows[len(rows) // 3 :])  # the first steps are slow

        network, _ = load_model(run)
        network.config.norm = "post"  # the only kind that Marian has
        marian = transformers.MarianMTModel(stock_config(network)).to(self.device).train()
        optimizer = torch.optim.AdamW(marian.parameters(), lr=1e-4, fused=True)
        data = TranslationData(**yaml.safe_load((run / "config.yaml").read_bytes())["data"])
        data.setup("fit")
        batches = list(islice(cycle(data.train_dataloader()), 3 if self.tiny else 50))
        in_bf16 = fastest_precision(self.device, network.config.d_model) == "bf16-mixed"

        def train() -> None:
            for batch in batches:
                source, target = batch["source"].to(self.device), batch["target"].to(self.device)
                shifted = batch["decoder_input"].to(self.device)
                with torch.autocast(self.device.type, torch.bfloat16, enabled=in_bf16):
                    logits = marian(source, source != 0, decoder_input_ids=shifted, use_cache=False).logits
                    loss = F.cross_entropy(logits.flatten(0, 1), target.flatten(), ignore_index=0, label_smoothing=0.1)
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()

        train()  # to warm up
        marian_rate = sum(len(batch["token_indices"]) for batch in batches) / self._timed(train)
        return None, f"{our_rate:,.0f} target tokens a second, and MarianMTModel {marian_rate:,.0f}"

    def time_translating(self, run: Path) -> Result:
        """Times `generate()` on the stock export of the same weights, with sorted batches and the same length limit."""
        model, folder = read_trained_model(str(run)), self.scratch / f"{run.name}-stock"
        write_export(model, folder, "stock")
        stock = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).to(self.device)
        tokenizer, texts = transformers.AutoTokenizer.from_pretrained(folder), sorted(self._sources(), key=len)

        def generate() -> None:
            for start in range(0, len(texts), GENERATE_BATCH):
                inputs = tokenizer(texts[start : start + GENERATE_BATCH], padding=True, return_tensors="pt")
                limit = length_limit(inputs.input_ids.size(1), model.network.config.max_length_ratio)
                tokenizer.batch_decode(stock.generate(**inputs.to(self.device), max_length=limit + 1))

        rates = []
        for translate in (partial(Translator.from_pretrained(run).search, texts), generate):
            translate()  # to warm up
            rates.append(len(texts) / self._timed(translate))
        return None, f"{rates[0]:,.0f} sentences a second, and {type(stock).__name__} {rates[1]:,.0f}"

    def _compare_with_cpu(self, translators: list[Translator]) -> Result:
        texts = self._sources()[:200]
        expected = Translator.from_pretrained(self.recipe_run, device="cpu").search(texts)
        same = min(
            sum(ours.text == other.text for ours, other in zip(translator.search(texts), expected, strict=True))
            for translator in translators
        )
        return same >= MIN_SAME_LINES * len(texts), f"{same} of {len(texts)} lines are the CPU's"

    def _sources(self) -> list[str]:
        return [pair["source"] for pair in read_split(self.recipe_run)][: 8 if self.tiny else 1000]

    def _timed(self, work: Callable[[], Any]) -> float:
        started = time.perf_counter()
        work()
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - started


def _column(run: Path, name: str) -> list[float]:
    return [row[name] for row in read_log(run, "train/loss")]


def _has_learned(run: Path) -> bool:
    losses = _column(run, "train/loss")
    return losses[-1] < 0.95 * losses[0]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/check_gpu.sh", description="Checks and times Transloom on a GPU.")
    parser.add_argument("corpus", nargs="?", metavar="MULTI30K_FOLDER", help="the default is the synthetic corpus")
    parser.add_argument("--wheels", metavar="FOLDER", help="installs from there whatever is missing")
    parser.add_argument("--tiny", action="store_true", help="tries every step at a tiny size, with or without a GPU")
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    check = GpuCheck(arguments.corpus, arguments.tiny, arguments.scratch)
    if check.device.type != "cuda" and not arguments.tiny:
        parser.error("torch finds no GPU that it can use. --tiny tries the script on the CPU.")

    precision = fastest_precision(check.device, SIZES["base"]["d_model"])
    steps: dict[str, Callable[[], Result]] = {
        "Train the recipe": check.train_recipe,
        "Train at base size": check.train_base_size,
        "Kill and resume": check.kill_and_resume,
        "Loss and gradient, 32 bits": partial(check.compare_gradients, in_bf16=False),
        "Loss and gradient, bf16": partial(check.compare_gradients, in_bf16=True),
        "Search": check.compare_search,
        "Export": check.export,
        "Training speed, recipe": partial(check.time_training, check.recipe_run),
        "Training speed, base size": partial(check.time_training, check.base_run),
        "Translating speed, recipe": partial(check.time_translating, check.recipe_run),
        "Translating speed, base size": partial(check.time_translating, check.base_run),
    }
    if precision != "bf16-mixed" and not arguments.tiny:
        del steps["Loss and gradient, bf16"]

    rows = []
    for name, step in steps.items():
        try:
            with redirect_stdout(sys.stderr):
                has_passed, measured = step()
        except Exception as error:  # one fault must not hide the others, since a GPU may be hard to get again
            traceback.print_exc()
            has_passed, measured = False, f"{type(error).__name__}: {error}".splitlines()[0]
        rows.append([name, {True: "passed", False: "FAILED", None: "timed"}[has_passed], measured])
    versions = f"torch {torch.__version__} and transformers {transformers.__version__}"
    print_table(f"On {describe_device(check.device)}, with {versions}", ["Step", "Result", "Measured"], rows)
    sys.exit(any(result == "FAILED" for _, result, _ in rows))


if __name__ == "__main__":
    main()
