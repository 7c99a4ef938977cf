"""Real processes, with the variables that SLURM 22.05 gives them."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import COMMAND, exported_weights, process, read_json, refusal, transloom
from wandb_records import history_of

from transloom.training.run.slurm import as_slurm_task

pytestmark = pytest.mark.skipif(os.name == "nt", reason="SLURM runs on Linux")


def batch_script(tasks):
    """What sbatch sets for its script, which is one process however many tasks the job has reserved."""
    names = {"JOB_ID": os.getpid(), "JOB_NAME": "job", "NTASKS": tasks, "NNODES": 1, "NODELIST": "localhost"}
    return {f"SLURM_{name}": str(value) for name, value in (names | {"PROCID": 0, "LOCALID": 0, "NODEID": 0}).items()}


def task(rank, tasks=2, **others):
    names = {"PROCID": rank, "LOCALID": rank, "STEP_ID": 0, "STEP_NUM_TASKS": tasks, "STEP_TASKS_PER_NODE": tasks}
    names |= {"STEP_NODELIST": "localhost"} | others
    return batch_script(tasks) | {f"SLURM_{name}": str(value) for name, value in names.items()}


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def srun(*arguments, env=None, expect=(0, 0)):
    def run_task(rank):
        return process(*COMMAND, *arguments, env=task(rank) | (env or {}), expect=expect[rank])

    with ThreadPoolExecutor() as pool:
        return list(pool.map(run_task, range(2)))


def test_two_tasks_make_one_run_which_resumes_exactly_when_it_is_requeued(tiny_fit, tmp_path):
    command = [*tiny_fit, "--trainer.callbacks", "interruptions.TerminateAtStep", "--run_dir"]
    process(*COMMAND, *command, tmp_path / "whole", "--trainer.devices", 2)
    srun(*command, tmp_path / "job", env={"TERMINATE_AT": "rank 1 step 4"}, expect=(143, 0))
    first, second = srun(*command, tmp_path / "job")
    assert "Resuming from step 4" in first.err and "test BLEU" in first.out and not second.out
    assert exported_weights(tmp_path / "job") == exported_weights(tmp_path / "whole")


def test_a_run_saves_though_the_signal_has_ended_wandbs_process_first(tiny_fit, tmp_path):
    flags = ["--wandb", "offline", "--trainer.log_every_n_steps", 1, "--run_dir", tmp_path]
    command = [*tiny_fit, *flags, "--trainer.callbacks", "interruptions.TerminateAllAtStep"]
    said = process(*COMMAND, *command, expect=143).err
    assert "To resume" in said and "Traceback" not in said
    assert "Resuming from step 4" in transloom(*command).err
    assert [row["_step"] for row in history_of(tmp_path)] == list(range(1, 15))


@pytest.mark.parametrize("variables", [batch_script(8), task(0, tasks=1), task(0, tasks=4, PTY_PORT=1)])
def test_one_process_ignores_reserved_tasks_and_stray_checkpoints(variables, tiny_fit, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(trained.run / "checkpoints" / "best.ckpt", "hpc_ckpt_1.ckpt")
    set_variables(monkeypatch, variables)
    transloom(*tiny_fit, "--trainer.max_steps", 2, "--run_dir", "run")
    metrics = read_json(tmp_path / "run" / "metrics.json")
    assert metrics["steps"] == 2
    assert f"test BLEU {metrics['test']['bleu']:.2f}" in transloom("test", "--run_dir", "run").out


@pytest.mark.parametrize(("gpus", "expected"), [(4, ["6", "1", "2", "4"]), (1, ["6", "6", "0", "1"])])
def test_a_task_finds_its_place_among_several_nodes(gpus, expected, monkeypatch):
    variables = task(6, tasks=8, LOCALID=2, NODEID=1, STEP_TASKS_PER_NODE="4(x2)", STEP_NODELIST="gpu[07-08]")
    set_variables(monkeypatch, variables | {"SLURM_GPUS_PER_TASK": "1"})
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    before = dict(os.environ)
    with as_slurm_task():
        assert [os.environ[name] for name in ("RANK", "GROUP_RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE")] == expected
        assert os.environ["MASTER_ADDR"] == "gpu07"
    assert os.environ == before


def test_mistakes_are_named(tiny_fit, tmp_path, monkeypatch):
    set_variables(monkeypatch, task(0))
    assert "--run_dir" in refusal(*tiny_fit)
    for devices in (1, 4):
        assert "2 processes were started" in refusal(*tiny_fit, "--trainer.devices", devices, "--run_dir", tmp_path)
    set_variables(monkeypatch, task(0, tasks=3, STEP_TASKS_PER_NODE="2,1"))
    assert "--ntasks-per-node" in refusal(*tiny_fit, "--run_dir", tmp_path)
