"""Which device to compute on. A GPU may be there and still be of no use to this build of torch."""

import logging
import os
import re
import shutil
import subprocess
from functools import cache

import torch

from transloom.common.errors import InputError

log = logging.getLogger(__name__)


def chosen_device(name: str | None) -> torch.device:
    return named_device(name) if name else default_device()


def named_device(name: str) -> torch.device:
    """Returns the device that the user has named, or refuses one that does not work."""
    try:
        # A device can exist and still be unable to compute or to give its results back, so both are tried.
        torch.zeros(1, device=name).add(1).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device {name!r}: {str(error).partition('. ')[0]}") from error
    return torch.device(name)


@cache
def default_device() -> torch.device:
    """Returns an NVIDIA GPU if torch can compute on one, and otherwise the CPU. It says why it passes a GPU over.

    Apple's GPU is used only on request, because its memory grows with every new shape of batch.
    """
    if torch.cuda.is_available():
        if any(_has_kernels_for(index) for index in range(torch.cuda.device_count())):
            return torch.device("cuda")
        fault = f"this torch has no kernels for the {torch.cuda.get_device_name(0)}"
    elif not _has_visible_gpu():
        return torch.device("cpu")
    elif torch.version.cuda:
        fault = f"this torch needs a driver for CUDA {torch.version.cuda}"
    else:
        fault = "this torch was built without CUDA"
    log.warning(
        "There is a GPU, but the CPU is used: %s. To use the GPU, install the torch that suits it, from "
        "https://pytorch.org/get-started/locally/",
        fault,
    )
    return torch.device("cpu")


def _has_kernels_for(index: int) -> bool:
    """Whether torch was built for a GPU of this generation. Trying it would claim a card that may be someone else's."""
    # A name such as "sm_75" stands for compute capability 7.5. AMD's builds have other names.
    built_for = [int(match[1]) for name in torch.cuda.get_arch_list() if (match := re.match(r"sm_(\d+)", name))]
    major, minor = torch.cuda.get_device_capability(index)
    return not built_for or 10 * major + minor >= min(built_for)


def _has_visible_gpu() -> bool:
    """Asks NVIDIA's driver, which knows of a GPU that torch does not."""
    program = shutil.which("nvidia-smi")
    if not program or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return subprocess.run([program, "--list-gpus"], capture_output=True, check=False).stdout.startswith(b"GPU ")
