"""What Windows does differently, as far as another system can show it."""

import sys
import zipapp
from pathlib import Path

import pytest
from support import logged_rows, process, read_json, write_lines

from transloom.common import atomic
from transloom.training.run.logger import CsvLog


def sharing_violation():
    error = PermissionError(13, "The file is being used by another process")
    error.winerror = 32
    return error


@pytest.mark.skipif(sys.platform != "linux", reason="the hook reads /proc")
def test_the_suite_fails_on_replacing_an_open_file(tmp_path):
    path = write_lines(tmp_path / "file", ["old"])
    with path.open("rb"), pytest.raises(AssertionError, match="Windows would refuse"):
        atomic.write_text(path, "new")


def test_a_file_is_replaced_once_a_scanner_has_let_go_of_it(tmp_path, monkeypatch):
    errors, replace = [sharing_violation()] * 3, Path.replace

    def replace_unless_scanned(draft, path):
        if errors:
            raise errors.pop()
        replace(draft, path)

    monkeypatch.setattr(Path, "replace", replace_unless_scanned)
    monkeypatch.setattr(atomic, "SECONDS_BETWEEN_ATTEMPTS", 0)
    atomic.write_text(tmp_path / "file", "new")
    errors += [sharing_violation()] * atomic.REPLACE_ATTEMPTS
    with pytest.raises(PermissionError):
        atomic.write_text(tmp_path / "file", "newer")
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["new"]


def test_the_log_catches_up_after_excel_has_shown_it(tmp_path, monkeypatch, caplog):
    def locked(*_, **__):
        raise sharing_violation()

    log = CsvLog(tmp_path / "metrics.csv")
    log.start(0)
    log.log({"train/loss": 3.0}, step=1)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", locked)
        log.log({"validation/bleu": 9.0}, step=1)
        log.log({"train/loss": 2.0}, step=2)
    log.log({"train/loss": 1.0}, step=3)
    log.log({"mine": 5.0}, step=3)
    assert logged_rows(tmp_path) == [
        {"step": 1, "train/loss": 3, "validation/bleu": 9},
        {"step": 2, "train/loss": 2},
        {"step": 3, "train/loss": 1, "mine": 5},
    ]
    assert caplog.text.count("has locked") == 1


def test_a_zipped_launcher_like_transloom_exe_starts_several_processes(tiny_fit, tmp_path):
    (tmp_path / "launcher").mkdir()
    zipapp.create_archive(tmp_path / "launcher", tmp_path / "transloom.pyz", main="transloom.cli.main:main")
    flags = ["--trainer.devices", 2, "--trainer.max_steps", 2, "--run_dir", tmp_path / "run"]
    process(sys.executable, tmp_path / "transloom.pyz", *tiny_fit, *flags)
    assert read_json(tmp_path / "run" / "metrics.json")["steps"] == 2
