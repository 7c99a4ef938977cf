"""What can be checked of the GPU path without a GPU."""

import os
import sys
import threading
from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch.accelerators import MPSAccelerator
from support import ROOT, batches_of, process, random_model, refusal, tokenized, transloom, write_lines
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from transloom.model import attention
from transloom.model.stacks import Encoder
from transloom.search import devices
from transloom.search.devices import default_device
from transloom.training.module import TranslationModule
from transloom.training.settings import ModelSettings


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.dtypes = set()

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **keywords or {})
        self.dtypes |= {leaf.dtype for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)}
        return result


def test_a_step_reads_nothing_back_from_the_device(tiny_corpus, monkeypatch):
    """Meta tensors have no values, so whatever would wait for a GPU's result fails on them."""
    seeds = []
    monkeypatch.setattr(torch, "meta", SimpleNamespace(manual_seed=seeds.append), raising=False)  # as torch.cuda is
    data = tokenized(tiny_corpus)
    settings = ModelSettings(learning_rate=0.01, weight_decay=0.1)
    module = TranslationModule.from_network(
        settings, random_model(vocab_size=len(data.vocabulary)), data.vocabulary, None
    )
    module.to("meta").network.tie_weights()
    module._trainer = SimpleNamespace(
        accumulate_grad_batches=1, world_size=1, global_rank=0, current_epoch=0, precision="bf16-mixed"
    )
    batch = batches_of(data, 200, seed=1)[0]
    batch = {name: value.to("meta") if torch.is_tensor(value) else value for name, value in batch.items()}
    optimizer = module.configure_optimizers()
    module.training_step(batch, 0).backward()
    optimizer.step()
    assert len(optimizer.state) == len(list(module.parameters()))
    assert seeds == [torch.initial_seed()]  # so a GPU's dropout, too, depends only on the place in the run


def test_nothing_needs_float64_which_apples_gpus_lack(tiny_fit, tmp_path):
    with Operations() as operations:
        transloom(*tiny_fit, "--trainer.max_steps", 2, "--model.beam_size", 2, "--run_dir", tmp_path)
    assert torch.float32 in operations.dtypes and torch.float64 not in operations.dtypes


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_fused_attention_gives_the_plain_formulas_loss_and_gradients(norm, monkeypatch):
    model, results = random_model(norm=norm), []
    source, labels = torch.tensor([[5, 4, 3, 2], [3, 2, 0, 0]]), torch.tensor([[7, 8, 2], [9, 2, -100]])
    for fused in (False, True):
        monkeypatch.setattr(attention, "fused_attention_is_faster", lambda *_, fused=fused: fused)
        loss = model(source, attention_mask=source != 0, labels=labels).loss
        results.append([loss, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*results)
    assert model(source, labels=labels, output_attentions=True).cross_attentions[0].shape == (2, 4, 3, 4)


def test_batches_for_a_gpu_are_the_same_ones_pinned_in_another_thread(tiny_corpus, monkeypatch):
    threads = set()
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: threads.add(threading.current_thread()) or tensor)
    data = tokenized(tiny_corpus)
    plain, ahead = (batches_of(data, 200, seed=1, for_gpu=for_gpu) for for_gpu in (False, True))
    for batches in zip(plain, ahead, strict=True):
        torch.testing.assert_close(*batches)
    assert threads and threading.current_thread() not in threads


def fail_as_a_gpu(*_, **__):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.mark.parametrize("failure", [fail_as_a_gpu, lambda *_, **__: torch.empty(2**60, dtype=torch.uint8)])
def test_running_out_of_memory_names_the_cure(failure, tiny_fit, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(Encoder, "forward", failure)
    assert "--trainer.accumulate_grad_batches" in refusal(*tiny_fit, "--run_dir", tmp_path)
    assert "--batch_size" in refusal("translate", trained.model, stdin="I love you.")


@pytest.fixture
def fresh_device(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    default_device.cache_clear()
    yield
    default_device.cache_clear()


@pytest.mark.parametrize(("capability", "expected"), [((7, 0), "cpu"), ((7, 5), "cuda"), ((12, 0), "cuda")])
def test_a_gpu_that_torch_has_no_kernels_for_is_passed_over(capability, expected, fresh_device, monkeypatch, caplog):
    answers = {"is_available": True, "device_count": 1, "get_device_name": "V100", "get_device_capability": capability}
    for name, answer in (answers | {"get_arch_list": ["sm_75", "sm_90a", "sm_100", "compute_120"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert default_device().type == expected
    assert ("no kernels for the V100" in caplog.text) == (expected == "cpu")


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
@pytest.mark.parametrize(("cuda", "cause"), [(None, "built without CUDA"), ("13.0", "a driver for CUDA 13.0")])
def test_fit_says_so_if_there_is_a_gpu_that_torch_does_not_see(
    cuda, cause, fresh_device, tiny_fit, tmp_path, monkeypatch
):
    write_lines(tmp_path / "bin" / "nvidia-smi", ["#!/bin/sh", "echo GPU 0: Tesla P100"]).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    said = transloom(*tiny_fit, "--trainer.max_steps", 1, "--run_dir", tmp_path / "run").err
    assert said.count(cause) == 1 and "Training on the CPU, in 32-true" in said


def test_a_mac_trains_on_its_cpu_unless_asked(tiny_fit, tmp_path, monkeypatch):
    monkeypatch.setattr(MPSAccelerator, "is_available", staticmethod(lambda: True))
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert "Training on the CPU" in transloom(*tiny_fit, "--trainer.max_steps", 1, "--run_dir", tmp_path).err
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_ctranslate2_stays_on_the_cpu_though_torch_has_a_gpu(trained, tmp_path, monkeypatch):
    transloom("export", trained.run, tmp_path, "--format", "ctranslate2")
    monkeypatch.setattr(devices, "default_device", lambda: torch.device("cuda"))
    assert transloom("translate", tmp_path, stdin="I love you.").out == "我爱你。\n"


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs bash")
def test_the_gpu_check_passes_on_a_cpu_at_a_tiny_size():
    table = process(ROOT / "scripts" / "check_gpu.sh", "--tiny", env={"PYTHON": sys.executable}).out
    assert (table.count("| passed |"), table.count("| timed |")) == (7, 4)
