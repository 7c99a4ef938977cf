"""`transloom export`"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from transloom.export.ctranslate2_folder import write_ctranslate2_folder
from transloom.export.hub import push_folder, write_hub_folder
from transloom.export.stock import write_stock_folder
from transloom.text.errors import InputError
from transloom.training.checkpoint_file import provenance_of, read_checkpoint, restore_network
from transloom.training.run_folder import RunFolder, read_json


def run(arguments: Namespace) -> None:
    source, out = Path(arguments.source).expanduser(), Path(arguments.out).expanduser()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} already exists. Give a new or empty folder.")
    if arguments.int8 and arguments.format != "ctranslate2":
        raise InputError("--int8 needs --format ctranslate2.")
    if arguments.private and not arguments.push_to_hub:
        raise InputError("--private needs --push_to_hub.")
    its_run = RunFolder(source if source.is_dir() else source.resolve().parent.parent)
    path = its_run.best_checkpoint() if source.is_dir() else source
    checkpoint = read_checkpoint(path)
    provenance = provenance_of(checkpoint)
    if its_run.metrics.exists() and path.resolve() == its_run.best.resolve():
        provenance.scores["test"] = read_json(its_run.metrics)["test"]
    writers: dict[str, Callable[..., None]] = {
        "hub": write_hub_folder,
        "stock": write_stock_folder,
        "ctranslate2": partial(write_ctranslate2_folder, int8=arguments.int8),
    }
    writers[arguments.format](*restore_network(checkpoint), provenance, out.resolve())
    print(out)
    if arguments.push_to_hub:
        print(push_folder(out, arguments.push_to_hub, arguments.private))
