"""As much of the Hugging Face Hub's HTTP interface as uploading and downloading need."""

import base64
import hashlib
import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

from support import serving

COMMIT = "a" * 40


@contextmanager
def hub(repositories, cache, private=None):
    """`repositories` maps owner/name to its files' bytes, and `private` is the set of those that are private.

    Yields the environment for a process that uses them.
    """
    with serving(_Hub) as server:
        server.repositories, server.private = repositories, set() if private is None else private
        yield {
            "HF_ENDPOINT": server.url, "HF_HOME": str(cache), "HF_HUB_OFFLINE": "0", "HF_TOKEN": "stand-in",
            "HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }  # fmt: skip


class _Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        match = re.fullmatch(r"(?:/api)?(?:/models|/datasets)?/([^/]+/[^/]+)(?:/(\w+)/[^/]+/?(.*))?", path)
        repository, action, name = match.groups() if match else (None, None, None)
        if (files := self.server.repositories.get(repository)) is None:
            self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        elif action == "resolve" and name in files:
            self.reply(files[name], headers={"ETag": hashlib.sha1(files[name]).hexdigest()})
        elif action == "tree" and not name:
            self.reply([self.entry(files, name) for name in files])
        elif action in (None, "revision"):
            siblings, private = [{"rfilename": name} for name in files], repository in self.server.private
            self.reply({"id": repository, "sha": COMMIT, "siblings": siblings, "private": private})
        else:
            self.reply({}, 404, {"X-Error-Code": "EntryNotFound"})

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, _, kind, *rest = urlsplit(self.path).path.split("/")
        repository = "/".join(rest[:2])
        if kind == "repos":
            asked = json.loads(body)
            repository = "{organization}/{name}".format(**asked)
            if repository not in self.server.repositories and asked.get("visibility") == "private":
                self.server.private.add(repository)
            self.server.repositories.setdefault(repository, {})
            self.reply({"url": f"{self.server.url}/{repository}"})
        elif "preupload" in rest:
            files = json.loads(body)["files"]
            self.reply({"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]})
        elif "commit" in rest:
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            self.server.repositories[repository] |= {file["path"]: base64.b64decode(file["content"]) for file in files}
            self.reply({"commitUrl": f"{self.server.url}/{repository}/commit/{COMMIT}", "commitOid": COMMIT})
        elif "paths-info" in rest:
            files = self.server.repositories[repository]
            self.reply([self.entry(files, name) for name in files if name.encode() in body])
        else:
            self.reply({})

    @staticmethod
    def entry(files, name):
        return {"type": "file", "path": name, "size": len(files[name]), "oid": hashlib.sha1(files[name]).hexdigest()}

    def reply(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), "X-Repo-Commit": COMMIT, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)
