import atexit
import json
import logging
import os
import runpy
import shutil
import tempfile
from pathlib import Path

# Before any library reads them. The tests stay off the network and out of the user's own caches.
_HOME = tempfile.mkdtemp(prefix="transloom-tests-")
atexit.register(shutil.rmtree, _HOME, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith(("HF_", "WANDB_", "TRANSLOOM_", "SLURM_"))]:
    if not _name.startswith("TRANSLOOM_TEST_"):
        del os.environ[_name]
os.environ |= {
    "HF_HOME": _HOME,
    "HF_HUB_OFFLINE": "1",
    "WANDB_CACHE_DIR": _HOME,
    "WANDB_CONFIG_DIR": _HOME,
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "RAYON_NUM_THREADS": "1",
}

_TESTS = Path(__file__).parent
runpy.run_path(str(_TESTS / "open_files" / "sitecustomize.py"))
_search_path = [str(_TESTS / "open_files"), str(_TESTS), os.environ.get("PYTHONPATH")]
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, _search_path))

import pytest  # noqa: E402
from filelock import FileLock  # noqa: E402
from support import Result, tiny_fit_arguments, transloom, write_toy_corpus  # noqa: E402

_FIXTURES_THAT_TRAIN = {"trained", "tiny_fit", "opus", "multilingual"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _FIXTURES_THAT_TRAIN & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def caplog(caplog, monkeypatch):
    """Once a command has run in this process, our log no longer reaches pytest by itself."""
    monkeypatch.setattr(logging.getLogger("transloom"), "propagate", True)
    return caplog


@pytest.fixture(scope="session")
def tiny_corpus(tmp_path_factory):
    return write_toy_corpus(tmp_path_factory.mktemp("tiny"), train=240, validation=12, test=12)


@pytest.fixture
def tiny_fit(tiny_corpus):
    """The arguments of a run that takes a second or two, and learns next to nothing."""
    return tiny_fit_arguments(tiny_corpus)


def _shared_folder(tmp_path_factory, name):
    own_folder = tmp_path_factory.getbasetemp()
    folder = (own_folder.parent if "PYTEST_XDIST_WORKER" in os.environ else own_folder) / name
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def opus(tmp_path_factory):
    """The folder of a Marian model that knows the toy grammar, and copies a code where a name could stand."""
    import marian

    from transloom.corpus.toy import toy_corpus

    folder = _shared_folder(tmp_path_factory, "opus")
    with FileLock(folder / "lock"):
        if not (folder / "opus-mt-en-zh").exists():
            pairs = toy_corpus()["train"][:4000]
            for number, (english, chinese) in enumerate(pairs[:2000]):
                for offset, names in enumerate([("Tom", "汤姆"), ("Anna", "安娜"), ("Bob", "鲍勃"), ("Lucy", "露西")]):
                    code = f"X{(number + offset) % 3 + 1}"
                    english, chinese = english.replace(names[0], code), chinese.replace(names[1], code)
                pairs[number] = english, chinese
            tokenizer = marian.write_tokenizer(folder / "opus-mt-en-zh", pairs)
            model = marian.new_model(tokenizer, d_model=64, layers=2, heads=4, ffn_dim=128, dropout=0.0)
            marian.write_model(folder / "opus-mt-en-zh", marian.train(model, tokenizer, pairs, steps=900))
    return folder / "opus-mt-en-zh"


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A finished run whose model gets most of the toy grammar right. Tests must not change it.

    The first of pytest's workers to need it trains it, and the others share it.
    """
    folder = _shared_folder(tmp_path_factory, "trained")
    corpus, output = folder / "toy", folder / "output.json"
    with FileLock(folder / "lock"):
        if not output.exists():
            write_toy_corpus(corpus, train=2500, validation=60, test=200)
            result = transloom(
                "fit", "--config", "quickstart", "--data.corpus", corpus, "--run_dir", folder / "run",
                "--data.batch_tokens", 512, "--trainer.max_epochs", 4, "--wandb_project", "trials",
                "--wandb_entity", "team", "--wandb_group", "toy", "--wandb_name", "first", "--wandb_tags", "[small,zh]",
            )  # fmt: skip
            output.write_text(json.dumps(vars(result)), encoding="utf-8")
    result = Result(**json.loads(output.read_bytes()))
    result.run, result.model, result.corpus = folder / "run", folder / "run" / "model", corpus
    return result


@pytest.fixture(scope="session")
def multilingual(tmp_path_factory):
    """A finished run of all six directions among the three toy languages, with back-translation. Do not change it."""
    from three_languages import ALL, SMALL_MODEL, write_community

    folder = _shared_folder(tmp_path_factory, "multilingual")
    corpus, output = folder / "community", folder / "output.json"
    with FileLock(folder / "lock"):
        if not output.exists():
            write_community(corpus)
            result = transloom(
                "fit", "--data.corpus", corpus, "--data.source_lang", ALL, "--data.target_lang", ALL, *SMALL_MODEL,
                "--data.monolingual.dsb", corpus / "monolingual.dsb", "--trainer.max_epochs", 4,
                "--run_dir", folder / "run",
            )  # fmt: skip
            output.write_text(json.dumps(vars(result)), encoding="utf-8")
    result = Result(**json.loads(output.read_bytes()))
    result.run, result.model, result.corpus = folder / "run", folder / "run" / "model", corpus
    return result
