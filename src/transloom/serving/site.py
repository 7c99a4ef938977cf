"""The files that make an ONNX export a static web site: the server's own page, with the model in a worker."""

import hashlib
import io
import json
import logging
import tarfile
from pathlib import Path
from urllib.request import urlopen

from transloom.common.errors import InputError, setting
from transloom.storage.loading import LoadedModel

from .page import page_html, read_asset
from .site_rules import rules_of

log = logging.getLogger(__name__)

RUNTIME_VERSION = "1.31.1"
RUNTIME_URL = f"https://registry.npmjs.org/onnxruntime-web/-/onnxruntime-web-{RUNTIME_VERSION}.tgz"
# For each file that the site needs: its name in the package, and its SHA-256. Not every host knows the ending .mjs.
RUNTIME_FILES = {
    "runtime.js": ("dist/ort.wasm.bundle.min.mjs", "51bd7168175767324ab0acfcfc4ca94a096a3826e3ebac9ccc4f195eb865f8dd"),
    "runtime.wasm": (
        "dist/ort-wasm-simd-threaded.wasm",
        "4b884c203b0fa48d057be3332c65513ff85aa3c5bddd6946acc0fab7ecda001d",
    ),
}
_WORKER_SCRIPTS = ("tokenizer", "text_layer", "worker")  # the worker runs these as one script, in this order


def write_site(model: LoadedModel, runtime_folder: str | None, folder: Path) -> None:
    """Adds the site to a folder that has the graphs and the tokenizer."""
    files = _runtime_files(runtime_folder)
    files["worker.js"] = "\n".join(read_asset(f"{name}.js") for name in _WORKER_SCRIPTS).encode()
    (folder / "site").mkdir()
    for name, content in files.items():
        (folder / "site" / name).write_bytes(content)
    (folder / "index.html").write_text(page_html("in_browser"), encoding="utf-8")

    # The page asks for each file under its hash, so a browser's cache never serves one from an earlier export.
    [encoder], [decoder] = folder.glob("onnx/encoder*.onnx"), folder.glob("onnx/decoder*.onnx")
    paths = {"encoder": encoder, "decoder": decoder, "tokenizer": folder / "tokenizer.json"}
    paths |= {
        "wasm": folder / "site/runtime.wasm",
        "runtime": folder / "site/runtime.js",
        "worker": folder / "site/worker.js",
    }
    listing = {
        name: {
            "address": f"{path.relative_to(folder).as_posix()}?{_sha256(path.read_bytes())[:16]}",
            "size": path.stat().st_size,
        }
        for name, path in paths.items()
    }
    (folder / "site/rules.json").write_text(json.dumps(rules_of(model) | {"files": listing}), encoding="utf-8")


def _runtime_files(runtime_folder: str | None) -> dict[str, bytes]:
    """Returns the files of onnxruntime-web, from a local copy or from npm, once their hashes are found right."""
    advice = f"Run `npm install onnxruntime-web@{RUNTIME_VERSION}`, and give its folder as {setting('runtime')}."
    try:
        if runtime_folder:
            files = {
                name: Path(runtime_folder, path).expanduser().read_bytes() for name, (path, _) in RUNTIME_FILES.items()
            }
        else:
            log.info("Fetching %s", RUNTIME_URL)
            with (
                urlopen(RUNTIME_URL, timeout=60) as response,
                tarfile.open(fileobj=io.BytesIO(response.read())) as archive,
            ):
                members = {name: archive.extractfile(f"package/{path}") for name, (path, _) in RUNTIME_FILES.items()}
                files = {name: member.read() if member else b"" for name, member in members.items()}
    except (OSError, KeyError, tarfile.TarError) as error:
        raise InputError(f"Cannot get onnxruntime-web: {error}. {advice}") from error
    for name, (path, expected) in RUNTIME_FILES.items():
        if _sha256(files[name]) != expected:
            raise InputError(f"{path} is not that of onnxruntime-web {RUNTIME_VERSION}: its hash differs. {advice}")
    return files


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
