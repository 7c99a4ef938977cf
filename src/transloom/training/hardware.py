"""What depends on the machine: the device, the precision, and agreement between processes."""

import os

import torch
from torch import distributed

# With a narrower model than this, a CPU spends as long converting to bf16 as the products save.
MIN_CPU_BF16_WIDTH = 128


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"the GPU {torch.cuda.get_device_name(device)}"
    return "the CPU" if device.type == "cpu" else str(device)


def fastest_precision(device: torch.device, d_model: int) -> str:
    """Returns "bf16-mixed" if the hardware has bf16 instructions, because emulated they are far slower than 32 bits.

    The weights and their updates have 32 bits either way.
    """
    if device.type == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "cpu" and d_model >= MIN_CPU_BF16_WIDTH:
        capabilities = torch.cpu.get_capabilities()
        has_bf16 = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    else:
        has_bf16 = False
    return "bf16-mixed" if has_bf16 else "32-true"


def keep_few_kernels() -> None:
    """Keeps libraries from making a kernel for each shape of batch, of which sentences give hundreds."""
    # On a GPU, cuDNN's attention takes about a second to plan each one. torch has other kernels that need no plan.
    torch.backends.cuda.enable_cudnn_sdp(False)
    # On a CPU, bf16 kernels would fill the heap. oneDNN's cache and torch's own each read a limit when first used.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "256")


def highest_of_any_process(*values: float) -> list[float]:
    """Returns the maximum of each value over the processes of a run. Every process must call it at the same step.

    It is for decisions that they must all make alike, such as to save or to stop, or they would wait for each other.
    """
    if not distributed.is_initialized() or distributed.get_world_size() == 1:
        return list(values)
    # torch's channel between GPUs carries only their own tensors.
    device = "cuda" if distributed.get_backend() == "nccl" else "cpu"
    maxima = torch.tensor(values, dtype=torch.float64, device=device)
    distributed.all_reduce(maxima, distributed.ReduceOp.MAX)
    return maxima.tolist()
