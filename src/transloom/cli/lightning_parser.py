"""The arguments of LightningCLI's four commands."""

import json
from pathlib import Path
from typing import Any, Literal, NoReturn

import yaml
from lightning.pytorch.cli import LightningArgumentParser

from transloom.common.errors import InputError
from transloom.common.files import File, decode
from transloom.training.migration import migrate_config

from .recipes import find_config, recipes


class Parser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        """One message, without the page of usage."""
        hint = "\nA list goes in brackets: [first,second]." * ("Expected a <class 'list'>" in message)
        hint += "\nA switch takes true or false." * ("expected one argument" in message)
        raise InputError(f"{message.strip()}{hint}\nSee: transloom fit --help")


def add_run_arguments(parser: LightningArgumentParser) -> None:
    parser.epilog = (
        f"--config also takes the name of a recipe: {', '.join(recipes())}. "
        "Sizes and rates that default to null are chosen for the corpus and the device."
    )
    group = parser.add_argument_group("The run")
    group.add_argument("--run_dir", type=str | None, help="Holds all of a run. fit's default is a new one in runs/.")
    group.add_argument(
        "--checkpoint_every_n_steps",
        type=int | None,
        help="The default is every two minutes. A run also saves after each validation.",
    )
    group = parser.add_argument_group("Weights & Biases")
    group.add_argument("--wandb", type=Literal["offline", "online", "disabled"], default="offline", help="Its mode.")
    for name in ("project", "entity", "group", "name"):
        group.add_argument(f"--wandb_{name}", type=str | None, help=f"The run's {name}.")
    group.add_argument("--wandb_tags", type=list[str], default=[], help="Such as [baseline,small].")


def with_configs_read(argv: list[str]) -> list[str]:
    """Puts each config's content in place of its name, and before the flags, which so always outrank it."""
    configs, flags = [], []
    words = iter(argv[1:])
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in ("-c", "--config"):
            configs.append(config_argument(read_config(find_config(value if equals else next(words, "")))))
        else:
            flags.append(word)
    return [argv[0], *configs, *flags]


def config_argument(config: dict[str, Any]) -> str:
    return f"--config={json.dumps(config, ensure_ascii=False, default=str)}"


class _Loader(yaml.SafeLoader):
    """Keeps `no` (Norwegian) and `00:00:30:00` (a time) as text. Each setting's own type then reads its value."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = yaml.load("".join(decode(File(path).chunks(), str(path), advice="Save it as UTF-8.")), _Loader) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(config, dict):
        raise InputError(f"{path} must hold settings, such as the sections data, model and trainer.")
    return migrate_config(config, path)


def value_of(flag: str, argv: list[str]) -> str | None:
    """For what must be known before parsing: the run whose config gives the defaults."""
    found = None
    for word, following in zip(argv, [*argv[1:], None], strict=True):
        if word == flag or word.startswith(f"{flag}="):
            found = following if word == flag else word.partition("=")[2]
    return found


def run_dir_of(args: list[str]) -> str | None:
    """Returns the run's folder, from the flag or else from a config. `args` is what `with_configs_read` gives."""
    configs = [json.loads(word.partition("=")[2]) for word in args if word.startswith("--config=")]
    in_configs = [config["run_dir"] for config in configs if isinstance(config.get("run_dir"), str)]
    return value_of("--run_dir", args) or (in_configs[-1] if in_configs else None)
