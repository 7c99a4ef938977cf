"""`--wandb online`, against a local stand-in for W&B's server."""

import gzip
import json
import re
import signal
from http.server import BaseHTTPRequestHandler

import pytest
from support import COMMAND, logged_rows, process, serving


class WandbServer(BaseHTTPRequestHandler):
    """Keeps the run's history and uploads, and answers every query with what any of them needs."""

    def do_PUT(self):
        self.server.uploads[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply({})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        if self.path.endswith("file_stream"):
            history = request.get("files", {}).get("wandb-history.jsonl", {"offset": 0, "content": []})
            self.server.history |= dict(enumerate(history["content"], start=history["offset"]))
            self.reply({})
        else:
            name = re.search(r"(?:query|mutation) (\w+)", request["query"])[1]
            self.reply({"data": self.answer(name, request.get("variables") or {})})

    def answer(self, name, given):
        server, project = self.server, {"name": "transloom", "entity": {"name": "team"}}
        if name == "UpsertBucket":
            server.runs.add(given["name"])
            return {"upsertBucket": {"bucket": {"id": "1", "name": given["name"], "project": project}}}
        if name == "RunResumeStatus" and given["name"] in server.runs:
            tail = json.dumps(list(server.history.values())[-1:])
            run = {"name": given["name"], "historyLineCount": len(server.history), "historyTail": tail}
            counts = {"eventsLineCount": 0, "logLineCount": 0, "eventsTail": "[]", "summaryMetrics": "{}"}
            return {"model": {"bucket": run | counts | {"config": "{}", "wandbConfig": '{"t": 1}'}}}
        if name == "CreateRunFiles":
            files = [{"name": file, "uploadUrl": f"{server.url}/{file}"} for file in given["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        if name == "CreateArtifact":
            server.artifacts.append(given["input"]["artifactTypeName"])
            return {"createArtifact": {"artifact": {"id": "1", "state": "COMMITTED", "artifactSequence": {}}}}
        return {"viewer": {"id": "1", "entity": "team", "username": "user", "flags": "{}"}, "project": None}

    def reply(self, value):
        content = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_an_interrupted_run_goes_on_as_one_online_run(tiny_fit, tmp_path):
    flags = ["--wandb", "online", "--trainer.log_every_n_steps", 1, "--run_dir", tmp_path]
    command = [*COMMAND, *tiny_fit, *flags, "--trainer.callbacks", "interruptions.TerminateAtStep"]
    with serving(WandbServer) as server:
        server.runs, server.history, server.uploads, server.artifacts = set(), {}, {}, []
        env = {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": "0" * 40}
        process(*command, env=env | {"TERMINATE_AT": "rank 0 step 5"}, expect=143)
        result = process(*command, env=env)
    history, rows = [json.loads(row) for row in server.history.values()], logged_rows(tmp_path)
    assert [row["_step"] for row in history] == [row["step"] for row in rows]
    assert [row["train/loss"] for row in history] == pytest.approx([row["train/loss"] for row in rows])
    assert len(server.runs) == 1 and "test/bleu" in history[-1] and "model" in server.artifacts
    assert "W&B run: http://127.0.0.1" in result.err and "wandb sync" not in result.out
