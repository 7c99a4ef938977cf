"""Several real processes, under each launcher."""

import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import (
    COMMAND,
    exported_weights,
    logged_rows,
    process,
    read_json,
    read_lines,
    tiny_fit_arguments,
    transloom,
    write_lines,
)
from wandb_records import history_of

pytestmark = pytest.mark.slow


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def command(tiny_corpus, trained, tmp_path_factory):
    """One epoch from a trained model. Every other reference is too long, so the ranks' own scores would differ."""
    lines = [line + "啊" * 9 * (row % 2) for row, line in enumerate(read_lines(tiny_corpus / "validation.tsv"))]
    validation = write_lines(tmp_path_factory.mktemp("uneven") / "validation.tsv", lines[:11])
    flags = ["--model.init_from", trained.model, "--model.dropout", 0, "--model.learning_rate", 1e-4]
    flags += ["--data.validation", validation]
    return [*tiny_fit_arguments(tiny_corpus), *flags, "--trainer.max_epochs", 1, "--trainer.log_every_n_steps", 1]


@pytest.fixture(scope="module")
def alone(command, tmp_path_factory):
    run = tmp_path_factory.mktemp("alone")
    transloom(*command, "--run_dir", run)
    return run


def assert_same_updates(run, alone):
    ours, expected = (torch.load(folder / "checkpoints" / "last.ckpt") for folder in (run, alone))
    torch.testing.assert_close(ours["state_dict"], expected["state_dict"], atol=1e-5, rtol=0)
    # Muon and AdamW are blind to a gradient's scale, but their running means are not.
    states = (checkpoint["optimizer_states"][0]["state"] for checkpoint in (ours, expected))
    torch.testing.assert_close(*states, atol=1e-5, rtol=0)
    for row, other in zip(logged_rows(run), logged_rows(alone), strict=True):
        assert row | {"train/tokens_per_second": 0} == pytest.approx(other | {"train/tokens_per_second": 0}, abs=1e-4)
    assert 20 < read_json(run / "metrics.json")["validation"]["bleu"] < 100


def test_a_run_of_one_epoch_validates_several_times(alone):
    assert sum("validation/bleu" in row and row["step"] > 0 for row in logged_rows(alone)) >= 3


def test_accumulation(command, alone, tmp_path):
    transloom(*command, "--trainer.accumulate_grad_batches", 2, "--run_dir", tmp_path)
    assert_same_updates(tmp_path, alone)


def test_two_processes_make_one_run(command, alone, tmp_path):
    flags = ["--trainer.devices", 2, "--trainer.accumulate_grad_batches", 2, "--wandb", "offline"]
    result = process(*COMMAND, *command, *flags, cwd=tmp_path)
    [run] = (tmp_path / "runs").iterdir()
    assert_same_updates(run, alone)
    assert result.out.count("test BLEU") == result.err.count("Read 263 pairs") == 1
    assert [row["_step"] for row in history_of(run)] == [row["step"] for row in logged_rows(alone)]


def test_torchrun(command, alone, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", 2, "--master_port", free_port()]
    process(*torchrun, "-m", "transloom", *command, "--run_dir", tmp_path)
    assert_same_updates(tmp_path, alone)


def test_two_nodes(command, alone, tmp_path):
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}

    def node(rank):
        flags = ["--trainer.num_nodes", 2, "--run_dir", tmp_path]
        return process(*COMMAND, *command, *flags, env=meeting | {"NODE_RANK": str(rank)}).out

    with ThreadPoolExecutor() as pool:
        assert ["test BLEU" in out for out in pool.map(node, range(2))] == [True, False]
    assert_same_updates(tmp_path, alone)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_two_processes_resume_exactly_when_either_is_signalled(tiny_fit, tmp_path):
    flags = ["--trainer.devices", 2, "--trainer.callbacks", "interruptions.TerminateAtStep"]
    command = [*COMMAND, *tiny_fit, *flags, "--run_dir"]
    process(*command, tmp_path / "whole")
    stopped = process(*command, tmp_path / "pieces", env={"TERMINATE_AT": "rank 1 step 4"}, expect=143)
    assert stopped.err.count("To resume") == 1
    assert "Resuming from step 4" in process(*command, tmp_path / "pieces").err
    assert exported_weights(tmp_path / "pieces") == exported_weights(tmp_path / "whole")
