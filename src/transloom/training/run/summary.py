"""What a user is told of a finished run: its scores, what they are worth, and what to do next."""

import textwrap
from pathlib import Path
from typing import Any

from transloom.common.errors import command_line
from transloom.common.files import File
from transloom.evaluation.scores import cannot_translate, describe_scores
from transloom.storage.migration import read_record
from transloom.storage.run_folder import BASE_TEST, RunFolder, read_json
from transloom.storage.variant import unknown_part

from .back_translation import describe_back_translation

PRINTED_SAMPLES = 3
LINE_WIDTH = 100
PERFECT_BLEU = 98
# A model knows its pairs by heart if their loss is under this share of the validation loss.
BY_HEART_LOSS_SHARE = 0.5
EARLY_SHARE = 0.75  # of the steps. If the best weights came before that, the rest added nothing
MORE_DROPOUT, MAX_DROPOUT = 0.1, 0.4

Metrics = dict[str, Any]


def summary(run: RunFolder, wandb_folder: Path | None) -> str:
    """Returns the scores of a finished run, some translations, a verdict, and the next commands."""
    metrics = read_json(run.metrics)
    paragraphs = [describe_scores(metrics["test"], prefix="test ")]
    if "back_translation" in metrics:
        paragraphs.append(_wrapped(describe_back_translation(metrics["back_translation"])))
    if "before" in metrics:
        paragraphs.append(_before_and_after(metrics))
    for source, reference, translation in sample_translations(run, PRINTED_SAMPLES):
        paragraphs.append(f"  source       {source}\n  reference    {reference}\n  translation  {translation}")
    if "copy_baseline" in metrics:
        paragraphs.append(_wrapped(_worth(metrics)))
    if "train" in metrics and metrics["best_step"] > 0:
        paragraphs.append(_advice(run, metrics))
    paragraphs.append(_how_to_use(run, _is_useless(metrics), wandb_folder))
    return "\n\n".join(paragraphs)


def sample_translations(run: RunFolder, count: int) -> list[tuple[str, str, str]]:
    """Returns the source, the reference and the translation of some test pairs, from all over the split."""
    rows = list(zip(*run.read_split("test"), File(run.test_translations).lines(), strict=True))
    return rows[:: max(1, len(rows) // count)][:count]


def _is_useless(metrics: Metrics) -> bool:
    """Whether the model scores next to nothing, or no more than its sources do."""
    return "copy_baseline" in metrics and cannot_translate(metrics["test"], metrics["copy_baseline"])


def _worth(metrics: Metrics) -> str:
    test, copying = metrics["test"], metrics["copy_baseline"]
    comparison = (
        f"The model scores {test['bleu']:.2f} BLEU and {test['chrf']:.2f} chrF. Copying the source would score "
        f"{copying['bleu']:.2f} and {copying['chrf']:.2f}."
    )
    if _is_useless(metrics):
        return f"{comparison} So it cannot translate yet."
    by_direction = test.get("directions", {})
    if poor := [name for name, own in by_direction.items() if cannot_translate(own, copying["directions"][name])]:
        return f"{comparison} It cannot translate {', '.join(poor)} yet."
    return comparison


def _advice(run: RunFolder, metrics: Metrics) -> str:
    """Says whether more training would help, and gives the command for a better run.

    The last validations cannot tell, because every run improves as its learning rate falls to zero. What tells is how
    much better the model knows its training pairs than others.
    """
    if metrics["validation"]["bleu"] >= PERFECT_BLEU and not _is_useless(metrics):
        return "It has learned all that this corpus can teach."
    settings = read_record(run).settings
    train_loss, validation_loss = metrics["train"]["loss"], metrics["validation"]["loss"]
    losses = f"its loss is {train_loss:.2f} on its training pairs, and {validation_loss:.2f} on others"
    more_pairs = "More pairs would help most"
    if not settings["model"]["init_from"]:
        more_pairs += ", or a published model to start from, with --model.init_from"
    flags = _twice_as_long(settings["trainer"])
    # Among scores of next to nothing, the best is a matter of luck.
    was_best_early = metrics["best_step"] < EARLY_SHARE * metrics["steps"] and not _is_useless(metrics)

    if train_loss < BY_HEART_LOSS_SHARE * validation_loss:
        verdict = f"It has begun to learn its pairs by heart: {losses}. {more_pairs}."
        dropout = round(settings["model"]["dropout"] + MORE_DROPOUT, 2)
        if dropout > MAX_DROPOUT:
            return _wrapped(verdict)
        verdict += " With these pairs, try more dropout in a longer run:"
        flags += ["--model.dropout", dropout]
    elif was_best_early or metrics["stopped_early"]:
        return _wrapped(f"It had stopped improving before its last step. {more_pairs}.")
    elif not flags:  # the run had no limit, and a callback of the user's has stopped it
        return _wrapped(f"It was still improving: {losses}.")
    else:
        verdict = f"It was still improving: {losses}. To train twice as long:"
    return f"{_wrapped(verdict)}\n  {command_line('transloom', 'fit', '--config', run.config, *flags, *_trust(run))}"


def _twice_as_long(trainer: dict[str, Any]) -> list[object]:
    """Returns the flags that double each limit of a run."""
    flags: list[object] = []
    for name in ("max_epochs", "max_steps"):
        if (trainer[name] or -1) > 0:
            flags += [f"--trainer.{name}", 2 * trainer[name]]
    return flags


def _how_to_use(run: RunFolder, is_useless: bool, wandb_folder: Path | None) -> str:
    if run.model.is_dir():
        command = command_line("transloom", "translate", run, *_first_direction(run), *_trust(run))
        invitation = "To see what it writes" if is_useless else "Try it"
        text = f"The model is in {run.model}. {invitation}:\n  {command}"
    else:
        text = f"{run.model} is gone. To write it again:\n  {command_line('transloom', 'export', run, run.model)}"
    if wandb_folder:
        relative_folder = run.path / wandb_folder.relative_to(run.path.resolve())
        text += f"\nTo see the run in W&B:\n  {command_line('wandb', 'sync', relative_folder)}"
    return text


def _wrapped(text: str) -> str:
    return textwrap.fill(text, LINE_WIDTH, break_on_hyphens=False)


def _first_direction(run: RunFolder) -> list[str]:
    """Returns the flags that a command needs if the run's model has several directions."""
    config = run.model / "config.json"
    directions = read_json(config).get("directions") if config.is_file() else None
    if not directions:
        return []
    return ["--source_lang", directions[0][0], "--target_lang", directions[0][1]]


def _trust(run: RunFolder) -> list[str]:
    """Returns the flag that a command needs if the run's model is a variant."""
    config = run.model / "config.json"
    is_variant = config.is_file() and unknown_part(read_json(config)) is not None
    return ["--trust_remote_code"] if is_variant else []


def _before_and_after(metrics: Metrics) -> str:
    titles = {"test": "this run's test split", BASE_TEST: "the base run's test split"}
    lines = [f"{'BLEU':28}before   after"]
    for split, before in metrics["before"].items():
        lines.append(f"  {titles[split]:26}{before['bleu']:6.2f}  {metrics[split]['bleu']:6.2f}")
    if metrics["best_step"] == 0:
        lines.append(
            "Training never beat the base model on the validation split, so the export has the base's weights."
        )
    return "\n".join(lines)
