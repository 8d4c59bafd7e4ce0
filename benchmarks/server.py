"""The language server's delays and memory, over real stdio. Run: python benchmarks/server.py [EDITS_FOR_MEMORY]"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

APORIA = [sys.executable, "-c", "from aporia.cli.main import main; main()", "lsp"]
EMPTY = [sys.executable, "-c", "from pygls.lsp.server import LanguageServer; LanguageServer('empty', '0').start_io()"]
ROD = """model rod {
  input r in [0, 0.45]
  let n = 99
  state u = [if i == 50 then 1 else 0 for i in 0..n]
  loop 1000 { advance u = [if i == 0 or i == n then 0 else u[i] + r * (u[i-1] - 2*u[i] + u[i+1]) for i in 0..n] }
  require abs(u) <= 1
}"""
EDITS = 200
STARTS = 5
PYTHON_FUNCTIONS = 500
# The line of the first `let`, from 0.
FIRST_LET = 4

Message = dict[str, Any]


def model(lines: int) -> str:
    """A chain of values with units, in which every statement differs."""
    head = ["model chain {", "  input v : m/s in [1, 9]", "  input t : s in [1, 2]", "  let d0 = v * t"]
    shapes = ["d{0} + v * t / {1}", "hypot(d{0}, v * t / {1})", "d{0} * exp(-t / 900 [s]) + d0 / {1}"]
    body = [f"  let d{n + 1} = {shapes[n % 3].format(n, n + 2)}" for n in range(lines - len(head) - 2)]
    return "\n".join([*head, *body, f"  require d{len(body)} < 30", "}"])


def python_text(contracts: int) -> str:
    """5,000 lines, in which the first functions have contracts with units, and all call one helper."""
    functions = []
    for n in range(PYTHON_FUNCTIONS):
        lines = [f"input v : km/h in [1, {n + 2}]", "input t : s in [1, 2]", "output result : m"]
        contract = [f"# {'aporia:' if n < contracts else 'note:'} {line}" for line in lines]
        body = ["speed = v / 3.6", "d = speed * t", f"side = drift(d, {n})", "return math.hypot(d, side)"]
        functions += [*contract, f"def f{n}(v, t):", *(f"    {line}" for line in body), "", ""]
    return "\n".join(["import math", "", "def drift(d, n):", "    return d * math.sin(n) / 2", "", *functions])


class Client:
    def __init__(self, command: list[str]) -> None:
        self.process = psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.uri = "untitled:bench.ap"
        self.version = self.requests = 0
        self.lines: list[str] = []
        self.status: Message = {}
        self.answered: set[int] = set()
        self.chance = random.Random(1)
        options = {"plugin": True, "aporia": {"budget": 1_000_000}}
        self.answer(self.request("initialize", {"capabilities": {}, "initializationOptions": options}))
        self.send({"method": "initialized", "params": {}})

    def send(self, message: Message) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def request(self, method: str, params: Message | None) -> int:
        self.requests += 1
        self.send({"id": self.requests, "method": method, "params": params})
        return self.requests

    def read_until(self, is_done: Callable[[Message], bool]) -> Message:
        while True:
            headers = dict(line.split(b": ") for line in iter(self.process.stdout.readline, b"\r\n"))
            message: Message = json.loads(self.process.stdout.read(int(headers[b"Content-Length"])))
            if message.get("method") == "aporia/status":
                self.status = message["params"]
            if "method" not in message:
                self.answered.add(message["id"])
            if is_done(message):
                return message

    def answer(self, request: int) -> None:
        if request not in self.answered:
            self.read_until(lambda _: request in self.answered)

    def command(self, name: str) -> int:
        return self.request("workspace/executeCommand", {"command": name, "arguments": [self.uri]})

    def checked(self, method: str, params: Message) -> float:
        """Seconds from sending a change to its diagnostics."""
        self.version += 1
        params["textDocument"] |= {"uri": self.uri, "version": self.version}
        start = time.perf_counter()
        self.send({"method": method, "params": params})
        self.read_until(lambda message: message.get("params", {}).get("version") == self.version)
        return time.perf_counter() - start

    def open(self, text: str) -> float:
        self.lines = text.split("\n")
        return self.checked("textDocument/didOpen", {"textDocument": {"languageId": "aporia", "text": text}})

    def edits(self, count: int, lines: range | None = None) -> list[float]:
        """In fours: break a random line, finish it as a text not seen before, add a line, and take all that back."""
        delays = []
        for _ in range(count // 4):
            line = self.chance.choice(lines or range(FIRST_LET, len(self.lines) - 2))
            start = {"line": line, "character": len(self.lines[line])}
            figure = f" {self.chance.random():.9f}"
            middle, end = start | {"character": start["character"] + 2}, {"line": line + 1, "character": 0}
            last = middle | {"character": middle["character"] + len(figure)}
            for begin, finish, text in (
                (start, start, " *"),
                (middle, middle, figure),
                (last, last, "\n"),
                (start, end, ""),
            ):
                change = {"range": {"start": begin, "end": finish}, "text": text}
                delays.append(self.checked("textDocument/didChange", {"textDocument": {}, "contentChanges": [change]}))
        return delays

    def settle(self) -> None:
        """Until the workers are warm and idle."""
        workers = self.process.children()
        while True:
            before = sum(sum(worker.cpu_times()[:2]) for worker in workers)
            time.sleep(0.5)
            if before == sum(sum(worker.cpu_times()[:2]) for worker in workers):
                return

    def close(self) -> None:
        self.answer(self.request("shutdown", None))
        self.send({"method": "exit"})
        self.process.communicate()


def seconds_to_start(command: list[str], text: str | None) -> float:
    start = time.perf_counter()
    client = Client(command)
    if text:
        client.open(text)
    seconds = time.perf_counter() - start
    client.close()
    return seconds


def start_up() -> None:
    pairs = [(seconds_to_start(EMPTY, None), seconds_to_start(APORIA, model(20))) for _ in range(STARTS)]
    empty, ours = map(min, zip(*pairs, strict=True))
    print(f"first diagnostics {ours * 1e3:.0f} ms, empty pygls {empty * 1e3:.0f} ms: {ours / empty:.2f}x (target 2x)")


def keystrokes(lines: int, target_ms: int) -> None:
    client = Client(APORIA)
    client.open("model warm {\n input x : m in [0, 1]\n let y = x\n}")
    client.settle()
    opening = client.open(model(lines))
    idle = _p95(client.edits(EDITS))
    run = client.command("aporia.run")
    client.read_until(lambda _: run in client.answered or client.status.get("report", 0) > 0)
    busy = _p95(client.edits(EDITS))
    assert run not in client.answered, "the campaign ended before the edits did"
    start = time.perf_counter()
    client.command("aporia.cancel")
    client.answer(run)
    cancel = time.perf_counter() - start
    client.close()
    print(
        f"{lines} lines: edit to diagnostics at p95 {idle * 1e3:.1f} ms, during a campaign {busy * 1e3:.1f} ms "
        f"(target {target_ms}); opening {opening * 1e3:.0f} ms, {opening / idle:.1f}x an edit; "
        f"cancel {cancel * 1e3:.0f} ms (target 200)"
    )


def other_texts() -> None:
    """Each against a 200-line model in the same server."""
    client = Client(APORIA)
    python = (Path(tempfile.gettempdir()) / "bench.py").as_uri()
    texts = {
        "200 lines": (client.uri, model(200), None),
        "100 cells for 1,000 passes": (client.uri, ROD, range(3, 6)),
        **{
            f"5,000 lines of Python, {n} contracts": (python, python_text(n), None) for n in (20, 100, PYTHON_FUNCTIONS)
        },
    }
    costs = {}
    for name, (uri, text, lines) in texts.items():
        client.uri = uri
        client.open(text)
        client.settle()
        before = sum(client.process.cpu_times()[:2])
        delay = _p95(client.edits(EDITS, lines))
        costs[name] = delay, (sum(client.process.cpu_times()[:2]) - before) / EDITS
    client.close()
    plain_delay, plain_time = costs["200 lines"]
    print(
        f"an edit over one in 200 lines ({plain_delay * 1e3:.1f} ms at p95, {plain_time * 1e3:.1f} ms CPU; target 1):"
    )
    for name, (delay, seconds) in list(costs.items())[1:]:
        print(f"  {name}: {delay / plain_delay:.2f} at p95, {seconds / plain_time:.2f} in CPU time")


def memory(edits: int) -> None:
    client = Client(APORIA)
    client.open(model(50))
    sizes = []
    for _ in range(5):
        client.edits(edits // 5)
        sizes.append(client.process.memory_info().rss / 1e6)
    client.close()
    print(f"memory after each fifth of {edits} edits: {', '.join(f'{size:.1f}' for size in sizes)} MB", end="")
    print(f": {sizes[-1] / sizes[0]:.3f}x")


def _p95(delays: list[float]) -> float:
    return statistics.quantiles(delays, n=20)[-1]


if __name__ == "__main__":
    start_up()
    keystrokes(200, 30)
    keystrokes(2000, 100)
    other_texts()
    memory(int(sys.argv[1]) if sys.argv[1:] else 10_000)
