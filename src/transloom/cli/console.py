"""Results go to standard output, and progress and warnings to standard error. Both are UTF-8."""

import io
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from typing import Any


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def command_line(*words: object) -> str:
    """Quoted so that it can be pasted into this system's shell."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([str(word) for word in words])


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2))


def json_line(value: Any) -> str:
    # JSON allows these bare, but many readers of JSON Lines would end the row there.
    return json.dumps(value, ensure_ascii=False).translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def print_scores(scores: Mapping[str, Any], prefix: str = "") -> None:
    for key, name in [("bleu", "BLEU"), ("chrf", "chrF")]:
        words = [f"{prefix}{name} {scores[key]:.2f}"]
        if f"{key}_ci" in scores:
            words.append(f"(95% of resamples: {scores[f'{key}_mean']:.2f} ± {scores[f'{key}_ci']:.2f})")
        if f"{key}_p_value" in scores:
            words.append(f"p = {scores[f'{key}_p_value']:.4f}")
        print(*words, scores[f"{key}_signature"], sep="  ")
    if "loss" in scores:
        print(f"{prefix}loss {scores['loss']:.3f}")
    if "blank_references" in scores:
        print(f"{prefix}segments left out, because their references are blank: {scores['blank_references']:,}")
    if "unseen" in scores:
        unseen = scores["unseen"]
        print(f"{prefix}pairs with a sentence that the model was trained on, or a near-copy: {unseen['seen']:,}")
        if unseen["sentences"]:
            print("The {sentences:,} unseen pairs have BLEU {bleu:.2f}, chrF {chrf:.2f}.".format(**unseen))
        else:
            print("No pair is unseen, so the score says nothing about new text.")
