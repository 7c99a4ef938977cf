"""All the settings of a run. This file loads neither torch nor Lightning, so that `fit --help` can answer at once."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from transloom.common.errors import InputError, setting
from transloom.data.settings import DataSettings

from ..settings import DEFAULT_SEED, ModelSettings

_PACKAGE = Path(__file__).parents[2]
# A wheel has the recipes inside the package, and a checkout has them at its root.
_RECIPES = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parents[1] / "configs"

SECTIONS = ("trainer", "model", "data")


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The settings of a run, under the names that config.yaml gives them. Some may still be on auto.

    Args:
        seed_everything: Decides the first weights, the batches and dropout. With true, one is drawn.
        checkpoint_every_n_steps: The default is every two minutes. A run also saves after each validation.
        trust_remote_code: Lets a variant run the code that is stored with it. A run never stores this flag.
        wandb: The mode of Weights & Biases.
        wandb_project: The run's project there.
        wandb_entity: Its team or user.
        wandb_group: Its group.
        wandb_name: Its name.
        wandb_tags: Its tags, such as [baseline,small].
    """

    seed_everything: bool | int = DEFAULT_SEED
    trainer: dict[str, Any]  # the arguments of Lightning's Trainer, with any class given by its path
    model: ModelSettings
    data: DataSettings
    checkpoint_every_n_steps: int | None = None
    trust_remote_code: bool = False
    wandb: Literal["offline", "online", "disabled"] = "offline"
    wandb_project: str | None = None
    wandb_entity: str | None = None
    wandb_group: str | None = None
    wandb_name: str | None = None
    wandb_tags: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.seed_everything is False:
            raise InputError(
                f"Batches and dropout follow the seed, so {setting('seed_everything')} takes a number, or true."
            )
        if not 0 <= self.seed_everything < 2**32:
            raise InputError(f"{setting('seed_everything')} must be from 0 to {2**32 - 1}, not {self.seed_everything}.")
        if self.checkpoint_every_n_steps is not None and self.checkpoint_every_n_steps < 1:
            raise InputError(f"checkpoint_every_n_steps must be at least 1, not {self.checkpoint_every_n_steps}.")

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "RunSettings":
        sections: dict[str, Any] = {"model": ModelSettings(**config["model"]), "data": DataSettings(**config["data"])}
        return cls(**config | sections)

    def as_config(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "trust_remote_code"}


def recipes() -> dict[str, Path]:
    """Returns the config files that come with the package, by their names."""
    return {path.stem: path for path in sorted(_RECIPES.glob("*.yaml"))}
