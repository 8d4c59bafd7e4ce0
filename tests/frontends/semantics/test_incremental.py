import random
import subprocess
import sys

import pytest

from aporia.frontends.ap import caches
from aporia.frontends.ap.semantics import statements
from aporia.frontends.ap.semantics.compile import compile_source
from aporia.frontends.ap.syntax.formatter import format_source
from aporia.frontends.ap.syntax.statements import parse_statement
from aporia.source.edits import apply_edits
from aporia.source.limits import DEPTH_LIMIT
from tests.frontends.syntax.helpers import EVERYTHING, wrap

INSERTIONS = [
    "",
    "",
    "\n",
    " ",
    "1",
    "(",
    "}",
    "{",
    "/*",
    "*/",
    '"',
    "#",
    ";",
    " + v",
    "😀",
    "\r\n",
    "let a = 1\n",
    "to",
]


@pytest.mark.parametrize("seed", range(12))
def test_edits_give_what_a_fresh_compilation_gives(seed):
    rng = random.Random(seed)
    texts = [EVERYTHING]
    for _ in range(8):
        text = rng.choice([texts[0], texts[-1]])
        start = rng.randrange(len(text))
        texts.append(text[:start] + rng.choice(INSERTIONS) + text[start + rng.choice([0, 0, 1, 6]) :])
    warm = [(each.diagnostics, each.model) for each in map(compile_source, texts)]
    for text, expected in zip(texts, warm, strict=True):
        caches.clear_memos()
        fresh = compile_source(text)
        assert (fresh.diagnostics, fresh.model) == expected


def test_every_truncation_is_an_error_with_usable_parts():
    for end in range(len(EVERYTHING) - 2):
        text = EVERYTHING[:end]
        compilation = compile_source(text)
        assert compilation.model is None
        assert all(symbol.name in text for symbol in compilation.symbols.definitions)
        assert format_source(text) == text
        for diagnostic in compilation.diagnostics:
            assert all(apply_edits(text, fix.edits) != text for fix in diagnostic.fixes)


def test_an_edit_redoes_only_its_statement():
    caches.clear_memos()
    compile_source(EVERYTHING)
    memos = parse_statement, statements._check
    before = [memo.misses for memo in memos]
    compile_source("\n\n" + EVERYTHING.replace("[200, 400]", "[200, 500]"))
    assert [memo.misses - count for memo, count in zip(memos, before, strict=True)] == [2, 2]  # two share the line


def test_caches_stay_small():
    for edit in range(4 * caches.GENERATION):
        compile_source(f"model m {{\nlet y = {edit}\n}}")
    assert len(statements._check.young) + len(statements._check.old) < 2 * caches.GENERATION + 10


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with XDG_CACHE_HOME")
def test_pint_starts_only_once_and_an_unwritable_cache_does_no_harm(tmp_path, monkeypatch):
    script = f"import sys, aporia.analysis.load as s; s.load_text({wrap('')!r}); print('pint' in sys.modules)"

    def starts_pint(cache):
        monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
        return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.strip()

    (tmp_path / "file").touch()
    assert [starts_pint(cache) for cache in (tmp_path, tmp_path, tmp_path / "file")] == ["True", "False", "True"]
    (stored,) = (tmp_path / "aporia").glob("units-*")
    for damaged in (stored.read_text().replace('"1000"', '"100"'), "{}", "[[1]]", ""):
        assert damaged != stored.read_text()
        stored.write_text(damaged)
        assert starts_pint(tmp_path) == "True"


@pytest.mark.parametrize(
    ("opening", "closing", "depth"),
    [("sin(", ")", 1), ("u[", "]", 1), ("u[0 + ", "]", 2), ("[", "]", 1), ("sum(", " for i in 0..0)", 2)],
)
@pytest.mark.parametrize("frames", [0, 700])
def test_the_depth_limit_is_the_same_however_deep_the_caller_is(opening, closing, depth, frames):
    def errors(levels, frames):
        if frames:
            return errors(levels, frames - 1)
        value = f"{opening * levels}0{closing * levels}"
        compilation = compile_source(f"model m {{\nlet u = [0, 0]\nlet y = {value}\n}}")
        return [each.code for each in compilation.diagnostics if each.severity == "error"]

    caches.clear_memos()
    usual, deepest = sys.getrecursionlimit(), (DEPTH_LIMIT - 2) // depth
    assert (errors(deepest, frames), errors(DEPTH_LIMIT + 1, frames)) == ([], ["limit"])
    assert sys.getrecursionlimit() == usual
