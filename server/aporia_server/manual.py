"""The manual's entry for a diagnostic's code, as a file that an editor can open with no network."""

from functools import cache

from aporia.render.codes import DIAGNOSTICS, FINDINGS
from aporia.source.files import cache_folder


@cache
def entry_uri(code: str) -> str | None:
    """None if the code has no entry, or there is nowhere to write it."""
    entry = (DIAGNOSTICS | FINDINGS).get(code)
    if entry is None:
        return None
    parts = [f"# {code}", entry.summary, entry.advice]
    if entry.example:
        parts.append(f"For example:\n\n```aporia\n{entry.example}\n```")
    if code in FINDINGS:
        parts.append(f"To accept a known finding, put `# aporia: allow {code}` on its line.")
    file = cache_folder() / "manual" / f"{code}.md"
    try:
        file.parent.mkdir(exist_ok=True)
        file.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    except OSError:
        return None
    return file.absolute().as_uri()
