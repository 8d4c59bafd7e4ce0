"""A clean result goes out of date with whatever made it clean."""

import os
import sqlite3
import venv
from contextlib import closing

import pytest

from aporia.frontends.python.hosts import absent_environments
from tests.server.helpers import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

SOURCE = """\
import os
import sqlite3
from pathlib import Path

from linked import LINKED
from plain import PLAIN

HERE = Path(__file__).parent
(HERE / "log.txt").write_text(str(len(os.listdir(HERE))))
with open(HERE / "counter.txt", "r+") as counter:
    counter.write("1")
with open(HERE / "mapped.txt", "r+") as mapped:
    LIMITS = [LINKED, PLAIN, float(mapped.read())]
LIMITS += [float(path.read_text()) for path in (HERE / "limits").glob("*.txt")]
LIMITS += sqlite3.connect(HERE / "limits.db").execute("select value from limits").fetchone()
LIMIT = 0.5 if (HERE / "strict").exists() or os.path.isfile(HERE / "stricter") else min(LIMITS)


# aporia: input x in [0, 1]
# aporia: require result >= 0
def left(x):
    return LIMIT - x
"""
MODEL = 'use "lib.ap"\nmodel m {\n  input x in [0, 1]\n  require left(x) >= 0\n}\n'


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def relink(link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def execute(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


CHANGES = {
    "limits": lambda folder: write(folder, {"limits/low.txt": "0.5"}),
    "strict": lambda folder: write(folder, {"strict": ""}),
    "stricter": lambda folder: write(folder, {"stricter": ""}),
    "mapped.txt": lambda folder: write(folder, {"mapped.txt": "0.5"}),
    "limits.db": lambda folder: execute(folder / "limits.db", "update limits set value = 0.5"),
    "linked.py": lambda folder: relink(folder / "linked.py", "low.py"),
    "plain": lambda folder: write(folder, {"plain/__init__.py": "PLAIN = 0.5"}),
}


@pytest.mark.parametrize("name", CHANGES)
async def test_a_proof_of_a_function_is_outdated_by_a_change_that_breaks_it(open_file, tmp_path, name):
    write(tmp_path, {"high.py": "LINKED = 2", "low.py": "LINKED = 0.5", "plain.py": "PLAIN = 2"})
    write(tmp_path, {"mapped.txt": "2", "counter.txt": "0", "limits/high.txt": "2"})
    relink(tmp_path / "linked.py", "high.py")
    execute(tmp_path / "limits.db", "create table limits(value); insert into limits values (2.0)")
    file = open_file(SOURCE, "left.py", budget=40)
    file.save()
    assert (await file.command("aporia.run"))["verdict"] == "clean"
    write(tmp_path, {"unrelated.txt": "", "limits/.high.txt.swp": ""})
    assert not (await file.command("aporia.atlas"))["stale"]
    CHANGES[name](tmp_path)
    await file.says(f"{name} has changed")
    assert (await file.command("aporia.run"))["verdict"] == "findings"


async def test_deleting_a_helper_that_is_still_open_outdates_a_result(open_file, tmp_path):
    open_file("LIMIT = 2\n", "limit.py").save()
    file = open_file("from limit import LIMIT\n" + SOURCE[SOURCE.index("# aporia") :], "left.py", budget=40)
    file.save()
    assert (await file.command("aporia.run"))["verdict"] == "clean"
    (tmp_path / "limit.py").unlink()
    await file.says("limit.py has changed")
    (tmp_path / "limit.py").write_text("LIMIT = 2\n")
    await file.says("no findings")
    (tmp_path / ".venv").mkdir()
    await file.says(".venv has changed")


async def test_an_environment_further_up_than_the_projects_own_does_not_matter(tmp_path):
    venv.create(tmp_path / "project" / "venv", symlinks=os.name != "nt")
    absent = absent_environments(str(tmp_path / "project" / "source"))
    assert absent == [str(tmp_path / "project" / name) for name in ("source/.venv", "source/venv", ".venv")]


async def test_a_model_follows_a_library_that_is_a_link(open_file, tmp_path):
    write(tmp_path, {"high.ap": "fn left(x) = 2 - x\n", "low.ap": "fn left(x) = 0.5 - x\n"})
    relink(tmp_path / "lib.ap", "high.ap")
    file = open_file(MODEL, budget=40)
    assert (await file.command("aporia.run"))["verdict"] == "clean"
    relink(tmp_path / "lib.ap", "low.ap")
    await file.says("lib.ap has changed")
    assert (await file.command("aporia.run"))["verdict"] == "findings"


async def test_a_value_that_moves_to_a_new_library_is_not_lost_from_sight(open_file, tmp_path):
    write(tmp_path, {"lib.ap": "let limit = 2\nfn left(x) = limit - x\n", "limit.ap": "let limit = 2\n"})
    file = open_file(MODEL.replace("}", "  require x < 0.9\n}"), budget=40)
    await file.command("aporia.run")
    write(tmp_path, {"lib.ap": 'use "limit.ap"\nfn left(x) = limit - x\n'})
    await file.says("out of date")
    await until(lambda: "has changed" not in file.status.summary)  # its witness has been run again
    write(tmp_path, {"limit.ap": "let limit = 0.5\n"})
    assert (await file.command("aporia.atlas"))["stale"]
