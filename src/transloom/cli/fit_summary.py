"""What `fit` prints at the end."""

from itertools import islice
from pathlib import Path

from transloom.data.files import File
from transloom.training.run_folder import RunFolder, read_json

from .console import command_line, print_scores

SAMPLES = 3


def print_summary(run: RunFolder, wandb_folder: Path | None) -> None:
    print_scores(read_json(run.metrics)["test"], prefix="test ")
    rows = zip(*run.read_split("test"), File(run.test_translations).lines(), strict=True)
    for source, reference, translation in islice(rows, SAMPLES):
        print(f"\n  source       {source}\n  reference    {reference}\n  translation  {translation}")
    print(f"\nThe model is in {run.model}. Try it:\n  {command_line('transloom', 'translate', run)}")
    if wandb_folder:
        relative = run.path / wandb_folder.relative_to(run.path.resolve())
        print(f"To see the run in W&B:\n  {command_line('wandb', 'sync', relative)}")
