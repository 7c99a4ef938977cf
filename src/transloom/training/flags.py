"""A run's settings in two forms: by section as config.yaml has them, and flat by their flags."""

from typing import Any

Config = dict[str, Any]  # such as {"model": {"d_model": 128}}
Flags = dict[str, Any]  # such as {"--model.d_model": 128}


def as_flags(config: Config) -> Flags:
    flat: Flags = {}
    for key, value in config.items():
        flat |= {f"{key}.{name}": inner for name, inner in value.items()} if isinstance(value, dict) else {key: value}
    return {f"--{key}": value for key, value in flat.items()}


def with_flags(config: Config, flags: Flags) -> Config:
    """Returns a copy of `config` in which these settings have these values."""
    config = {key: dict(value) if isinstance(value, dict) else value for key, value in config.items()}
    for flag, value in flags.items():
        section, _, name = flag.removeprefix("--").rpartition(".")
        owner = config.setdefault(section, {}) if section else config
        owner[name] = value
    return config
