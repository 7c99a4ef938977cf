import atexit
import os
import shutil
import tempfile

# Before any library reads them. The tests stay off the network and out of the user's own caches.
_HOME = tempfile.mkdtemp(prefix="transloom-tests-")
atexit.register(shutil.rmtree, _HOME, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith(("HF_", "WANDB_", "TRANSLOOM_"))]:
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

import pytest  # noqa: E402
from support import tiny_fit_arguments, transloom, write_toy_corpus  # noqa: E402


@pytest.fixture(scope="session")
def tiny_corpus(tmp_path_factory):
    return write_toy_corpus(tmp_path_factory.mktemp("tiny"), train=240, validation=12, test=12)


@pytest.fixture
def tiny_fit(tiny_corpus):
    """The arguments of a run that takes a second or two, and learns next to nothing."""
    return tiny_fit_arguments(tiny_corpus)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A finished run whose model gets most of the toy grammar right. Tests must not change it."""
    folder = tmp_path_factory.mktemp("trained")
    corpus = write_toy_corpus(folder / "toy", train=2500, validation=60, test=200)
    result = transloom(
        "fit", "--config", "quickstart", "--data.corpus", corpus, "--run_dir", folder / "run",
        "--data.batch_tokens", 512, "--trainer.max_epochs", 4, "--wandb_project", "trials", "--wandb_entity", "team",
        "--wandb_group", "toy", "--wandb_name", "first", "--wandb_tags", "[small,zh]",
    )  # fmt: skip
    result.run, result.model, result.corpus = folder / "run", folder / "run" / "model", corpus
    return result
