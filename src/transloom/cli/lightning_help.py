"""The help of `fit`, `validate`, `test` and `predict`, made from the docstrings of their settings.

LightningCLI's own would wait for torch to load, and would bury our flags under all of the Trainer's.
"""

import textwrap
from dataclasses import MISSING, Field, fields
from typing import Any, Literal, get_args, get_origin

import docstring_parser

from transloom.data.settings import DataSettings
from transloom.training.run.settings import SECTIONS, RunSettings, recipes
from transloom.training.settings import ModelSettings

from .parser import LIGHTNING_COMMANDS

WIDTH, FLAG_WIDTH = 120, 36
Flags = dict[str, str]  # the help of each flag

_FIRST_FLAGS = ("--data.corpus", "--data.source_lang", "--data.target_lang")
_TRAINER_FLAGS = {
    "--trainer.max_epochs": "The budget in epochs. With no budget of any kind, one is chosen for the corpus.",
    "--trainer.max_steps": "The budget in updates.",
    "--trainer.max_time": "The budget in time, as DD:HH:MM:SS. The schedule fits whichever budget ends first.",
    "--trainer.devices": "The number of GPUs or processes. (default: 1)",
    "--trainer.accumulate_grad_batches": "Splits each update into so many batches, to save memory. (default: 1)",
    "--trainer.precision": "32, bf16-mixed or 16-mixed. The default is bf16-mixed where the hardware has it.",
    "--trainer.fast_dev_run": "With true, tries one batch of everything, and writes nothing.",
    "--trainer.NAME": "Any other argument of Lightning's Trainer, such as callbacks, logger or profiler.",
}


def help_text(command: str) -> str:
    data, model = _flags_of(DataSettings, "--data."), _flags_of(ModelSettings, "--model.")
    if command == "fit":
        usage = "--data.corpus CORPUS --data.source_lang LANG --data.target_lang LANG [--FLAG VALUE ...]"
        first = {flag: data.pop(flag) for flag in _FIRST_FLAGS} | {
            "--run_dir": "Holds all of a run, and resumes one that it holds. The default is a new folder in runs/.",
            "--config": f"A YAML file of settings, or a recipe: {', '.join(recipes())}. Flags outrank it.",
            "--print_config": "Prints every setting as YAML, and exits.",
        }
        groups = {"To begin": first, "The data": data, "The model": model, "Lightning's Trainer": _TRAINER_FLAGS}
        groups["The run"] = _flags_of(RunSettings, "--")
        closing = "Sizes and rates that show no default are chosen for the corpus and the device."
    else:
        usage = "--run_dir RUN [--FLAG VALUE ...]"
        split = "validation" if command == "validate" else "test"
        flags = {
            "--run_dir": "The run, whose best checkpoint and own splits are used.",
            "--ckpt_path": "Another checkpoint: a path, best or last.",
            "--trust_remote_code": "Lets a variant run the code that is stored with it.",
            f"--data.{split}": "Other pairs, in any corpus format.",
        }
        searching = ("beam_size", "length_penalty", "length_offset", "bleu_tokenize")
        groups = {"Flags": flags | {f"--model.{name}": "In place of the run's own." for name in searching}}
        closing = "The flags for reading a corpus, and those of Lightning's Trainer, are in: transloom fit --help"

    summary = LIGHTNING_COMMANDS[command]
    paragraphs = [f"usage: transloom {command} {usage}", f"{summary[0].upper()}{summary[1:]}."]
    for title, flags in groups.items():
        paragraphs.append("\n".join([f"{title}:", *(_entry(flag, text) for flag, text in flags.items())]))
    return "\n\n".join([*paragraphs, closing])


def _flags_of(settings_class: Any, prefix: str) -> Flags:
    """Returns the help of each field of a dataclass, from the "Args" of its docstring and of its base classes'."""
    descriptions: dict[str, str | None] = {}
    for owner in settings_class.__mro__[:-1]:
        descriptions |= {entry.arg_name: entry.description for entry in docstring_parser.parse(owner.__doc__).params}
    flags = [field for field in fields(settings_class) if field.name not in SECTIONS]
    return {prefix + field.name: f"{descriptions[field.name]} {_choices_and_default(field)}" for field in flags}


def _choices_and_default(field: Field[Any]) -> str:
    notes = []
    for kind in (field.type, *get_args(field.type)):
        if get_origin(kind) is Literal:
            notes.append(f"choices: {', '.join(get_args(kind))}")
    if field.default not in (MISSING, None, ""):
        notes.append(f"default: {str(field.default).lower()}")
    return f"({'; '.join(notes)})" if notes else ""


def _entry(flag: str, text: str) -> str:
    start = f"  {flag}".ljust(FLAG_WIDTH - 1) + " "
    return textwrap.fill(" ".join(text.split()), WIDTH, initial_indent=start, subsequent_indent=" " * FLAG_WIDTH)
