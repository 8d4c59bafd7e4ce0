"""Builds the package, installs it with no extras away from the checkout, and uses it there."""

import json
import os
import select
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
# Each shipped folder, and its name once installed.
SHIPPED = {
    "aporia": "aporia",
    "server/aporia_server": "aporia_server",
    "tui/aporia_tui": "aporia_tui",
    "corpus": "aporia_corpus",
}
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}


def call(*arguments, cwd, status=0, stdin=b"", **variables):
    done = subprocess.run(arguments, cwd=cwd, env=ENVIRONMENT | variables, input=stdin, capture_output=True)
    assert done.returncode == status, (done.stdout + done.stderr).decode()
    return done.stdout.decode()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository of its own, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("source")
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Copy", cwd=folder)
    return folder


class Installation:
    def __init__(self, folder):
        self.folder = folder
        self.scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
        self.variables = {"XDG_CACHE_HOME": str(folder / "cache")}  # a first start, with no tables stored

    def call(self, program, *arguments, **options):
        return call(self.scripts / program, *arguments, cwd=self.folder, **self.variables, **options)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("données d'essai")
    requirement = f"git+{source.as_uri()}"
    if request.param == "wheel":
        # uv builds the sdist first and the wheel from that, so a file that either lacks is missed.
        call("uv", "build", "--out-dir", folder / "dist", cwd=source)
        assert len(list(folder.glob("dist/*.tar.gz"))) == 1
        (requirement,) = folder.glob("dist/*.whl")
    call("uv", "venv", "--python", sys.executable, "venv", cwd=folder)
    call("uv", "pip", "install", "--python", "venv", requirement, cwd=folder)
    shutil.copy(source / "examples/quadratic.ap", folder)
    return Installation(folder)


def test_every_file_is_shipped_and_no_extra(installed, source):
    packages = Path(installed.call("python", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    expected = [
        Path(name, file.relative_to(source / folder))
        for folder, name in SHIPPED.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    ]
    assert {".py", ".js", ".css", ".html", ".json", ".tcss", ".ap"} <= {file.suffix for file in expected}
    assert [file for file in expected if not (packages / file).is_file()] == []
    assert [name for name in ("llvmlite", "dask", "sklearn") if (packages / name).exists()] == []


def test_run_finds_a_fault_and_writes_its_page(installed):
    printed = installed.call("aporia", "run", "quadratic.ap", "--json", "--html", "report.html", status=1)
    assert [finding["code"] for finding in json.loads(printed)["findings"]] == ["inaccurate"]
    assert "quadratic" in (installed.folder / "report.html").read_text("utf-8")


def test_the_starter_model_is_clean(installed):
    installed.call("aporia", "new", "starter")
    assert "no findings" in installed.call("aporia", "run", "starter.ap")


def test_the_commands_for_python_and_for_proofs_need_no_extra(installed, source):
    shutil.copy(source / "examples" / "heat.py", installed.folder)
    assert "error" in installed.call("aporia", "bound", "quadratic.ap")
    assert "1 finding" in installed.call("aporia", "scan", "heat.py", status=1)
    assert "log1p" in installed.call("aporia", "fix", "heat.py", status=1)
    assert "exact" in installed.call("aporia", "eval", "heat.py", "hot=30", "cold=20")
    assert "aporia.ir" in installed.call("aporia", "ir", "heat.py")


def test_the_licence_is_shipped(installed):
    script = "import importlib.metadata as m; print(m.distribution('aporia-dsl').read_text('licenses/LICENSE'))"
    assert "The Aporia authors" in installed.call("python", "-c", script)


def test_bench_lists_the_corpus(installed, source):
    listing = installed.call("aporia", "bench", "list")
    entries = [file.parent.name for file in source.glob("corpus/*/*/model.ap")]
    assert entries
    assert [name for name in entries if name not in listing] == []


def test_the_server_starts_and_shuts_down(installed):
    def send(**message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        server.stdin.flush()

    def receive(key, value):
        while True:
            headers = dict(line.split(b":", 1) for line in iter(lambda: server.stdout.readline().strip(), b""))
            message = json.loads(server.stdout.read(int(headers[b"Content-Length"])))
            if message.get(key) == value:
                return message

    file = installed.folder / "typo.ap"
    document = {"uri": file.as_uri(), "languageId": "aporia", "version": 1, "text": "model typo { let y = 1 [metr] }"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [installed.scripts / "aporia", "lsp"], cwd=installed.folder, env=ENVIRONMENT, **pipes
    ) as server:
        send(id=1, method="initialize", params={"processId": None, "rootUri": None, "capabilities": {}})
        assert receive("id", 1)["result"]["capabilities"]["hoverProvider"]
        send(method="initialized", params={})
        send(method="textDocument/didOpen", params={"textDocument": document})
        diagnostics = receive("method", "textDocument/publishDiagnostics")["params"]["diagnostics"]
        assert "unknown-unit" in [each["code"] for each in diagnostics]
        send(id=2, method="shutdown")
        assert receive("id", 2)["result"] is None
        send(method="exit")
        assert server.wait() == 0


def test_the_dashboard_runs_a_campaign_in_a_terminal(installed):
    ours, theirs = os.openpty()
    dashboard = subprocess.Popen(
        [installed.scripts / "aporia", "tui", "quadratic.ap"],
        cwd=installed.folder,
        env=ENVIRONMENT | {"TERM": "xterm-256color", "COLUMNS": "160", "LINES": "50"},
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    )
    os.close(theirs)
    try:
        screen = b""
        while b"inaccurate" not in screen:
            assert select.select([ours], [], [], 120)[0], screen[-2000:]
            screen += os.read(ours, 65536)
        os.write(ours, b"q")
        with suppress(OSError):  # how Linux reports that the other end has closed
            while os.read(ours, 65536):
                pass
        assert dashboard.wait() == 0
    finally:
        dashboard.kill()
        os.close(ours)


@pytest.mark.parametrize(
    ("typed", "offered"), [("aporia ev", "eval"), ("aporia run --bud", "--budget"), ("aporia bench li", "list")]
)
def test_bash_completes_commands_and_flags(installed, typed, offered):
    script = installed.call("aporia", _APORIA_COMPLETE="source_bash")
    press_tab = f"COMP_WORDS=({typed}); COMP_CWORD={len(typed.split()) - 1}; _aporia_completion aporia"
    path = f"{installed.scripts}{os.pathsep}{os.environ['PATH']}"
    printed = call("bash", "-c", f'{script}\n{press_tab}; echo "${{COMPREPLY[@]}}"', cwd=installed.folder, PATH=path)
    assert printed.split() == [offered]
