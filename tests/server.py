"""`transloom serve` as a real process, and a call to it."""

import json
import os
import subprocess
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from support import COMMAND


@contextmanager
def started(model, *flags, key=None):
    command, env = (
        [*COMMAND, "serve", "--port", "0", model, *flags],
        os.environ | ({"TRANSLOOM_API_KEY": key} if key else {}),
    )
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as child:
        try:
            child.said = []
            for line in child.stderr:
                child.said.append(line)
                if line.startswith("Serving"):
                    break
            child.url = child.said[-1].split()[-1].replace("0.0.0.0", "127.0.0.1")
            yield child
        finally:
            child.kill()


def call(address, body=None, **headers):
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    try:
        response = urlopen(Request(address, data, {"Content-Type": "application/json"} | headers), timeout=120)
    except HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)
