"""`--config NAME`: the recipes that come with the package."""

from pathlib import Path

from transloom.common.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel has them inside the package, and a checkout at its root.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parents[1] / "configs"


def recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}


def find_config(name: str) -> Path:
    path = Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return path
    if name not in recipes():
        raise InputError(f"--config {name} is neither a file nor a recipe. The recipes: {', '.join(recipes())}.")
    return recipes()[name]
