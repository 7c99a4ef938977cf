"""Requests a second and their latency, for 1 and for 32 clients that each send single Multi30k test sentences."""

import json
import subprocess
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median, quantiles

from measuring import TRANSLOOM, print_table, read_split

REQUESTS = {1: 200, 32: 1000}


def run(arguments: Namespace, scratch: Path) -> None:
    run_dir = Path(arguments.run_dir)
    sources = [pair["source"] for pair in read_split(run_dir)]
    translated = subprocess.run(
        [*TRANSLOOM, "translate", run_dir], input="\n".join(sources), capture_output=True, encoding="utf-8", check=True
    )
    cases = list(zip(sources, translated.stdout.splitlines(), strict=True))
    with subprocess.Popen([*TRANSLOOM, "serve", run_dir, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(next(line for line in server.stderr or () if line.startswith("Serving")).rpartition(":")[2])
            rounds = [
                [_load(port, clients, cases[:count]) for clients, count in REQUESTS.items()]
                for _ in range(arguments.rounds)
            ]
        finally:
            server.terminate()
    rows = []
    for clients, results in zip(REQUESTS, zip(*rounds, strict=True), strict=True):
        answers = [answer for _, own in results for answer in own]
        cuts = quantiles([1000 * seconds for seconds, _ in answers], n=100)
        wrong = sum(not is_right for _, is_right in answers)
        rows.append(
            [
                clients,
                f"{median(rate for rate, _ in results):.1f}",
                f"{cuts[49]:.0f}",
                f"{cuts[98]:.0f}",
                f"{wrong} of {len(answers):,}",
            ]
        )
    header = ["Clients", "Requests a second", "p50, ms", "p99, ms", "Errors or answers unlike `translate`'s"]
    print_table(f"Serving, median of {arguments.rounds} rounds", header, rows)


def _load(port: int, clients: int, cases: list[tuple[str, str]]) -> tuple[float, list[tuple[float, bool]]]:
    waiting = iter(cases)

    def client(_: int) -> list[tuple[float, bool]]:
        answers = []
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            for source, expected in waiting:
                body, started = json.dumps({"q": source, "source": "en", "target": "de"}).encode(), time.perf_counter()
                connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
                answer = json.load(connection.getresponse())
                answers.append((time.perf_counter() - started, answer.get("translatedText") == expected))
        return answers

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers = [answer for own in pool.map(client, range(clients)) for answer in own]
    return len(cases) / (time.perf_counter() - started), answers
