"""Running under SLURM, whose `srun` starts the processes of a run as torchrun does.

Lightning's own support would take the tasks that a job has reserved for processes that have been started, and would
load any `hpc_ckpt_N.ckpt` that lies about. So it is turned off, and a task gets the variables that torchrun would set.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from lightning.pytorch.plugins.environments import SLURMEnvironment

from transloom.common.environment import with_variables
from transloom.common.errors import InputError

FIRST_PORT, PORTS, PORTS_FOR_A_JOB = 15000, 15000, 10


@contextmanager
def as_slurm_task() -> Iterator[None]:
    """Within this context, Lightning takes the tasks of one `srun` for the processes of one run."""
    variables = {}
    if "SLURM_NTASKS" in os.environ:
        variables["SLURM_JOB_NAME"] = "interactive"  # Lightning ignores SLURM in a job of this name
    if _is_one_of_several_tasks():
        variables |= _torchrun_variables()
    with with_variables(variables):
        yield


def _is_one_of_several_tasks() -> bool:
    """Only srun sets a step's variables. It may also have started a torchrun, or a shell for someone to type in."""
    if "LOCAL_WORLD_SIZE" in os.environ or "SLURM_PTY_PORT" in os.environ:
        return False
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1


def _torchrun_variables() -> dict[str, str]:
    slurm = {name.removeprefix("SLURM_"): value for name, value in os.environ.items() if name.startswith("SLURM_")}
    # "4(x2)" stands for four tasks on each of two nodes, and "2,1" for two on the first node and one on the second.
    even_count = re.fullmatch(r"(\d+)(\(x\d+\))?", slurm["STEP_TASKS_PER_NODE"])
    if not even_count:
        raise InputError(
            f"Every node needs as many tasks as the others, but srun has started {slurm['STEP_TASKS_PER_NODE']}. "
            "Give it --ntasks-per-node."
        )
    node, local_rank, tasks_on_node = int(slurm["NODEID"]), int(slurm["LOCALID"]), int(even_count[1])
    rank = node * tasks_on_node + local_rank
    # With --gpus-per-task or --gpu-bind, a task sees only its own GPU, as if it were alone on its node.
    if slurm.keys() & {"GPUS_PER_TASK", "GPU_BIND", "TRES_BIND"} and torch.cuda.device_count() == 1:
        node, local_rank, tasks_on_node = rank, 0, 1
    # Jobs that share a node, and the steps of one job, must meet at different ports.
    port = FIRST_PORT + (PORTS_FOR_A_JOB * int(slurm["JOB_ID"]) + int(slurm["STEP_ID"])) % PORTS
    first_node = SLURMEnvironment.resolve_root_node_address(slurm["STEP_NODELIST"])
    return {
        "TORCHELASTIC_RUN_ID": slurm["JOB_ID"],
        "WORLD_SIZE": slurm["STEP_NUM_TASKS"],
        "RANK": str(rank),
        "GROUP_RANK": str(node),
        "LOCAL_WORLD_SIZE": str(tasks_on_node),
        "LOCAL_RANK": str(local_rank),
        "MASTER_ADDR": os.environ.get("MASTER_ADDR", first_node),
        "MASTER_PORT": os.environ.get("MASTER_PORT", str(port)),
    }
