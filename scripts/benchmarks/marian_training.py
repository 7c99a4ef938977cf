"""Runs in the peers' environment. It gets the very batches that Transloom makes, already tokenized and padded."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader
from transformers import MarianConfig, MarianMTModel, Seq2SeqTrainer, Seq2SeqTrainingArguments, TrainerCallback


class Clock(TrainerCallback):
    def __init__(self) -> None:
        self.step_ends: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.step_ends.append(time.perf_counter())


class TrainerOfReadyBatches(Seq2SeqTrainer):
    def get_train_dataloader(self) -> DataLoader:
        return DataLoader(self.train_dataset, batch_size=None)


def main(scratch: Path, attention: str, precision: str) -> None:
    work = json.loads((scratch / "workload.json").read_bytes())
    config = MarianConfig(
        **{name: work[name] for name in ("vocab_size", "d_model", "encoder_layers", "decoder_layers", "dropout")},
        encoder_ffn_dim=work["d_ff"], decoder_ffn_dim=work["d_ff"],
        encoder_attention_heads=work["num_heads"], decoder_attention_heads=work["num_heads"],
        pad_token_id=0, decoder_start_token_id=1, eos_token_id=2, activation_function="relu", scale_embedding=True,
        init_std=work["init_std"], forced_eos_token_id=2, use_cache=False, attn_implementation=attention,
    )  # fmt: skip
    torch.manual_seed(1)
    model, clock, batches = MarianMTModel(config), Clock(), []
    for source, target in (map(torch.tensor, batch) for batch in work["batches"]):
        labels = target.masked_fill(target == 0, -100)
        shifted = model.prepare_decoder_input_ids_from_labels(labels)
        batches.append(
            {"input_ids": source, "attention_mask": source != 0, "decoder_input_ids": shifted, "labels": labels}
        )
    settings = Seq2SeqTrainingArguments(
        str(scratch / "marian"), max_steps=work["steps"], logging_steps=work["window"], save_strategy="no",
        label_smoothing_factor=work["label_smoothing"], optim="adamw_torch_fused", adam_beta2=0.98,
        **{name: work[name] for name in ("learning_rate", "weight_decay", "max_grad_norm")},
        warmup_steps=round(work["warmup_fraction"] * work["steps"]),
        bf16=precision == "bfloat16", use_cpu=True, report_to="none", disable_tqdm=True,
    )  # fmt: skip
    TrainerOfReadyBatches(model, settings, train_dataset=batches, callbacks=[clock]).train()
    if work["translates"]:
        print("seconds:", clock.step_ends[-1] - clock.step_ends[0])
        translate(model.eval(), scratch)
        return
    tokens = sum(int((batch["labels"] != -100).sum()) for batch in batches[work["window"] :])
    print("tokens a second:", tokens / (clock.step_ends[-1] - clock.step_ends[work["window"] - 1]))


def translate(model: MarianMTModel, scratch: Path) -> None:
    lines = (scratch / "validation.source").read_text(encoding="utf-8").splitlines()
    sources = [torch.tensor([*map(int, line.split()), 2]) for line in lines]
    with (scratch / "translations").open("w", encoding="utf-8") as output:
        for start in range(0, len(sources), 64):
            batch = torch.nn.utils.rnn.pad_sequence(sources[start : start + 64], batch_first=True)
            for ids in model.generate(batch, attention_mask=batch != 0, num_beams=4, max_length=80, use_cache=True):
                print(*ids.tolist(), file=output)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
