"""What `fit` prints at the end."""

from itertools import islice
from pathlib import Path
from typing import Any

from transloom.common.files import File
from transloom.storage.run_folder import RunFolder, read_json

from .console import command_line, print_scores

SAMPLES = 3


def print_summary(run: RunFolder, wandb_folder: Path | None) -> None:
    metrics = read_json(run.metrics)
    print_scores(metrics["test"], prefix="test ")
    if "before" in metrics:
        _print_change(metrics)
    rows = zip(*run.read_split("test"), File(run.test_translations).lines(), strict=True)
    for source, reference, translation in islice(rows, SAMPLES):
        print(f"\n  source       {source}\n  reference    {reference}\n  translation  {translation}")
    if run.model.is_dir():
        print(f"\nThe model is in {run.model}. Try it:\n  {command_line('transloom', 'translate', run)}")
    else:
        print(f"\n{run.model} is gone. To write it again:\n  {command_line('transloom', 'export', run, run.model)}")
    if wandb_folder:
        relative = run.path / wandb_folder.relative_to(run.path.resolve())
        print(f"To see the run in W&B:\n  {command_line('wandb', 'sync', relative)}")


def _print_change(metrics: dict[str, Any]) -> None:
    titles = {"test": "this run's test split", "base_test": "the base run's test split"}
    print(f"\n{'BLEU':27}before   after")
    for split, before in metrics["before"].items():
        print(f"  {titles[split]:25}{before['bleu']:6.2f}  {metrics[split]['bleu']:6.2f}")
    if metrics["best_step"] == 0:
        print("Training never beat the base model on the validation split, so the export has the base's weights.")
