"""Results go to standard output, and progress and warnings to standard error. Both are UTF-8."""

import io
import json
import sys
from typing import Any


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2))


def json_line(value: Any) -> str:
    # JSON allows these bare, but many readers of JSON Lines would end the row there.
    return json.dumps(value, ensure_ascii=False).translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})
