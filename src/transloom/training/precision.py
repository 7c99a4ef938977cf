"""The precision of a run that names none. Weights and updates are 32-bit either way."""

import torch

# Narrower than this, a CPU spends as long converting to bf16 as the products save.
MIN_CPU_WIDTH = 128


def fastest_precision(accelerator: object, d_model: int | None) -> str:
    """bf16 products where the hardware has instructions for them. Emulated, they are far slower than 32-bit."""
    if accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        processor = torch.cpu.get_capabilities()
        has_bf16 = processor.get("avx512_bf16") or processor.get("amx_bf16")
        is_wide = d_model is None or d_model >= MIN_CPU_WIDTH  # the rule chooses no narrower model
        native = accelerator in ("auto", "cpu") and is_wide and bool(has_bf16)
    return "bf16-mixed" if native else "32-true"


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"the GPU {torch.cuda.get_device_name(device)}"
    return "the CPU" if device.type == "cpu" else str(device)
