"""What can be checked of the GPU path without a GPU."""

import threading
from types import SimpleNamespace

import pytest
import torch
from support import batches_of, random_model, refusal, tokenized, transloom
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from transloom.model import attention
from transloom.model.stacks import Encoder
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


def test_a_step_reads_nothing_back_from_the_device(tiny_corpus):
    """Meta tensors have no values, so whatever would wait for a GPU's result fails on them."""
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
