"""Markup in which a user's text stays text."""

import re
from html import escape

from aporia.render.diagnostics import printable

# A browser would break a line after the hyphen of 4e-7. In these elements there is no markup to stop that with.
_WITH_HYPHEN = re.compile(r"(?<![\w.])-?\d[\d.]{0,24}e-\d{1,3}\b")
_TEXT_ONLY = ("title", "text")


class Html(str):
    """Markup. Any other string is text, and `tag` escapes it."""


def tag(name: str, *children: str, **attributes: object) -> Html:
    """`name` may carry classes, as in `div.line`."""
    name, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(f' {key.replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    inside = "".join(child if isinstance(child, Html) else _marked_up(child, name) for child in children)
    return Html(f"<{name}{written}>{inside}</{name}>")


def _marked_up(text: str, within: str) -> str:
    escaped = escape(printable(text))
    return escaped if within in _TEXT_ONLY else _WITH_HYPHEN.sub(r'<span class="number-in-text">\g<0></span>', escaped)
