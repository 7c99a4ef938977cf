"""`transloom export`"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from transloom.common.atomic import DRAFT_PREFIX
from transloom.common.errors import InputError
from transloom.storage.checkpoints import provenance_of, read_checkpoint, restore_network
from transloom.storage.ctranslate2_folder import write_ctranslate2_folder
from transloom.storage.hub_folder import write_hub_folder
from transloom.storage.push import Push
from transloom.storage.run_folder import RunFolder, read_json
from transloom.storage.stock import write_stock_folder


def run(arguments: Namespace) -> None:
    source, out = Path(arguments.source).expanduser(), Path(arguments.out).expanduser()
    if out.exists() and (out.is_file() or any(not item.name.startswith(DRAFT_PREFIX) for item in out.iterdir())):
        raise InputError(f"{out} already exists. Give a new or empty folder.")
    if arguments.int8 and arguments.format != "ctranslate2":
        raise InputError("--int8 needs --format ctranslate2.")
    for flag in ("private", "public", "overwrite"):
        if getattr(arguments, flag) and not arguments.push_to_hub:
            raise InputError(f"--{flag} needs --push_to_hub.")
    push = Push(arguments.push_to_hub, arguments.public, arguments.overwrite) if arguments.push_to_hub else None
    its_run = RunFolder(source if source.is_dir() else source.resolve().parent.parent)
    path = its_run.best_checkpoint() if source.is_dir() else source
    checkpoint = read_checkpoint(path)
    provenance = provenance_of(checkpoint)
    if its_run.metrics.exists() and path.resolve() == its_run.best.resolve():
        provenance.scores["test"] = read_json(its_run.metrics)["test"]
    if push:
        push.check()
    writers: dict[str, Callable[..., object]] = {
        "hub": write_hub_folder,
        "stock": write_stock_folder,
        "ctranslate2": partial(write_ctranslate2_folder, int8=arguments.int8),
    }
    writers[arguments.format](*restore_network(checkpoint), provenance, out.resolve())
    print(out)
    if push:
        print(push.upload(out))
