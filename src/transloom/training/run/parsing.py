"""How recipes, config files and a user's own values are combined into the settings of a run."""

import os
import re
from pathlib import Path
from typing import Any, NoReturn

import yaml
from jsonargparse import Namespace
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.cli import LightningArgumentParser

from transloom.common.errors import InputError, setting
from transloom.data.settings import DataSettings
from transloom.storage.migration import migrate_config, read_record
from transloom.storage.record import Config, by_name, with_values
from transloom.storage.run_folder import RunFolder

from ..settings import ModelSettings
from .settings import SECTIONS, RunSettings, recipes


class SettingsParser(LightningArgumentParser):
    """Checks the types of the settings, and fills in their defaults. The command and `transloom.fit` both use it."""

    def add_settings(self) -> None:
        self.add_class_arguments(RunSettings, skip={*SECTIONS, "trust_remote_code"}, as_group=False)
        self.add_argument("--trust_remote_code", action="store_true")  # it takes no value, as in the other commands
        self.add_lightning_class_args(Trainer, "trainer")
        self.set_defaults({f"trainer.{name}": value for name, value in _trainer_defaults().items()})
        self.add_class_arguments(ModelSettings, "model")
        self.add_class_arguments(DataSettings, "data")
        self.add_argument("--run_dir", type=str | None)

    def parse_configs(self, configs: list[Config]) -> Namespace:
        """Returns the defaults, overridden by each config in turn."""
        parsed = self.get_defaults()
        for config in configs:
            # One pattern is no list, even if it looks like one, as [A-Z] does.
            if isinstance(pattern := by_name(config).get("data.protect"), str):
                config = with_values(config, {"data.protect": [pattern]})
            parsed = self.parse_object(config, parsed)
        return parsed

    def settings_of(self, parsed: Namespace) -> RunSettings:
        """Returns parsed values as settings. The folder is none of them, so a run's config can repeat it elsewhere."""
        config = yaml.safe_load(self.dump(parsed, skip_none=False))
        config.pop("run_dir")
        config.pop("ckpt_path", None)
        if config["seed_everything"] is True:
            config["seed_everything"] = seed_everything(verbose=False)  # Lightning chooses one
        return RunSettings.from_config(config)

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        """Raises one message, where jsonargparse would print a page of usage and exit."""
        lines = [message.strip()]
        if "Expected a <class 'list'>" in message:
            lines.append("A list goes in brackets: [first,second].")
        if "data.monolingual" in message:
            lines.append(f"Its name ends in the text's language, as in {setting('data.monolingual.de', 'FILE')}.")
        if "expected one argument" in message:
            lines.append("A switch takes true or false.")
        if re.search(r"""(--|['"])(optimizer|lr_scheduler)\b""", message):  # other LightningCLI programs have these
            names = ", ".join(setting(f"model.{name}") for name in ("optimizer", "learning_rate", "schedule"))
            lines.append(
                f"The optimizer and its schedule are settings of the model here: {names}. For others, override "
                "configure_optimizers in a subclass of TranslationModule, and train that with your own Trainer."
            )
        raise InputError("\n".join([*lines, "See: transloom fit --help"]))


def _trainer_defaults() -> dict[str, Any]:
    """Returns the defaults in which our Trainer differs from Lightning's."""
    # One process is used, however many GPUs there are, unless torchrun says that it has started more.
    devices, nodes = 1, 1
    if "LOCAL_WORLD_SIZE" in os.environ:
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        nodes = int(os.environ["WORLD_SIZE"]) // devices
    return {
        "devices": devices,
        "num_nodes": nodes,
        "logger": False,  # the CSV and W&B logs are added to whatever is given here
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "log_every_n_steps": 20,
        "use_distributed_sampler": False,
    }


class _TextLoader(yaml.SafeLoader):
    """Keeps `no` (Norwegian) and `00:00:30:00` (a time) as text. Each setting's own type then reads its value."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_config(name: str) -> Config:
    """Returns the content of a YAML file, or of the recipe with this name."""
    path = Path(name).expanduser()
    if not path.exists() or path.is_dir():
        if name not in recipes():
            raise InputError(
                f"{setting('config', name)} is neither a file nor a recipe. The recipes: {', '.join(recipes())}."
            )
        path = recipes()[name]
    try:
        config = yaml.load(path.read_bytes(), _TextLoader) or {}
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not valid text ({error.reason}). Save it as UTF-8.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(config, dict):
        raise InputError(f"{path} must hold settings, such as the sections data, model and trainer.")
    return migrate_config(config, path)


def last_path(name: str, configs: list[Config]) -> str | None:
    """Returns the path that the last of these configs gives for a setting, for those that are needed before parsing."""
    paths = [config[name] for config in configs if isinstance(config.get(name), str)]
    return paths[-1] if paths else None


def stored_settings(run_dir: str | None) -> Config:
    """Returns the settings of the run in a folder, if there is one. They are the defaults when it is resumed."""
    if run_dir and RunFolder(run_dir).is_run():
        # Whoever wrote the folder must not decide which code runs.
        withheld = {"model.network": None, "trust_remote_code": False}
        return with_values(read_record(RunFolder(run_dir)).settings, withheld)
    return {}
