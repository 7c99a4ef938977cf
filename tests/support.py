"""What several test files share."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import pytest

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "transloom"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


def transloom(*arguments, stdin="", expect=0):
    """Runs a command in this process, which spares the seconds that importing torch takes."""
    from transloom.cli.main import main

    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    typed = io.TextIOWrapper(io.BytesIO(stdin if isinstance(stdin, bytes) else stdin.encode()), encoding="utf-8")
    with ExitStack() as stack:
        for context in (redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", typed)):
            stack.enter_context(context)
        stack.enter_context(mock.patch.dict(os.environ))
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.getsignal(number))
        try:
            main([str(argument) for argument in arguments])
            code = 0
        except SystemExit as stop:
            code = stop.code or 0
    result = Result(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
    assert result.code == expect, result.err
    return result


def refusal(*arguments, **keywords):
    """The message of a command that must end as a user's mistake does."""
    result = transloom(*arguments, expect=2, **keywords)
    assert "Traceback" not in result.err
    return result.err[result.err.index("error: ") :]


def process(*words, stdin=b"", env=None, cwd=None, expect=0):
    done = subprocess.run(
        [str(word) for word in words], input=stdin, capture_output=True, env=os.environ | (env or {}), cwd=cwd,
        timeout=300,
    )  # fmt: skip
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert result.code == expect, result.err
    return result


def real_corpus(name):
    folder = os.environ.get("TRANSLOOM_TEST_DATA")
    if not (folder and Path(folder, name).exists()):
        pytest.skip(f"needs the real corpus {name}, in the folder that TRANSLOOM_TEST_DATA names")
    return Path(folder, name).resolve()


def node_module(name):
    folder = ROOT / "tests" / "node_modules" / name
    if not folder.is_dir():
        pytest.skip("needs: npm install --prefix tests --no-package-lock")
    return folder


def write_toy_corpus(folder, **sizes):
    from transloom.corpus.toy import toy_corpus

    folder.mkdir(exist_ok=True)
    for split, pairs in toy_corpus().items():
        if split in sizes:
            write_lines(folder / f"{split}.tsv", ["\t".join(pair) for pair in pairs[: sizes[split]]])
    return folder


TINY_DATA = {"source_lang": "en", "target_lang": "zh", "vocab_size": 600, "batch_tokens": 512}
TINY_MODEL = {"d_model": 16, "d_ff": 32, "num_heads": 2, "encoder_layers": 1, "decoder_layers": 1, "beam_size": 1}


def tiny_fit_arguments(corpus):
    arguments = ["fit", "--data.corpus", corpus, "--trainer.max_epochs", 2, "--wandb", "disabled"]
    for section, settings in (("data", TINY_DATA), ("model", TINY_MODEL)):
        for name, value in settings.items():
            arguments += [f"--{section}.{name}", value]
    return arguments


def random_model(seed=0, **settings):
    """Every weight is random, biases and norms too, so that a test notices any that is misplaced."""
    import torch

    from transloom import TransloomConfig, TransloomForConditionalGeneration

    torch.manual_seed(seed)
    sizes = {"vocab_size": 50, "d_model": 16, "d_ff": 24, "num_heads": 4, "encoder_layers": 3, "decoder_layers": 2}
    model = TransloomForConditionalGeneration(TransloomConfig(**sizes | settings))
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(0.2 * torch.randn_like(weight))
    return model.eval()


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def read_lines(path):
    return path.read_bytes().decode().split("\n")[:-1]


def read_json(path):
    return json.loads(path.read_bytes())


def logged_rows(run):
    rows = csv.DictReader(read_lines(run / "metrics.csv"))
    return [{key: float(text) for key, text in row.items() if text} for row in rows]


def exported_weights(run):
    return (run / "model" / "model.safetensors").read_bytes()


@contextmanager
def serving(handler):
    """Yields a server on the loopback address. Its `url` says where."""
    quiet = type(handler.__name__, (handler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), quiet) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def read_pairs(corpus, split="train", **settings):
    """What a corpus holds, before any cleaning."""
    from transloom.corpus.corpus import read_split
    from transloom.corpus.settings import ReadSettings

    names = list(map(str, corpus)) if isinstance(corpus, list) else str(corpus)
    texts = read_split(names, split, ReadSettings(**{"source_lang": "en", "target_lang": "de"} | settings))
    return list(zip(*texts, strict=True))


def corpus_report(corpus, *flags, languages=("en", "de")):
    command = ["corpus", corpus, "--source_lang", languages[0], "--target_lang", languages[1], "--json"]
    report = transloom(*command, *flags).json()
    assert report["read"] == report["kept"] + sum(report["dropped"].values())
    return report


def vocabulary_of(model_folder):
    from transloom.data.tokenizer import BpeVocabulary

    return BpeVocabulary((model_folder / "tokenizer.json").read_text("utf-8"), has_placeholders=True)


def translator_of(network, vocabulary):
    from transloom import Translator
    from transloom.storage.loading import LoadedModel

    return Translator(LoadedModel.from_network(network, vocabulary))


def tokenized(corpus, **settings):
    """A corpus's training pairs as token ids."""
    from transloom.corpus.mixture import load_mixture
    from transloom.data.prepare import prepare
    from transloom.data.settings import DataSettings

    settings = DataSettings(corpus=str(corpus), source_lang="en", target_lang="zh", vocab_size=600, **settings)
    return prepare(load_mixture(settings), settings)


def batches_of(pairs, batch_tokens, seed=1, *shares, **options):
    """`shares` are the rank, the processes and the accumulation."""
    from transloom.data.augmentation import Augmentation
    from transloom.data.batching import TrainingBatches

    augmentations = {source.direction: Augmentation(pairs.vocabulary) for source in pairs.sources}
    return TrainingBatches(pairs, augmentations, batch_tokens, seed, *shares, **options)
