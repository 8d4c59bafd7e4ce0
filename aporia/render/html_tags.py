"""Markup in which a user's text stays text."""

from html import escape

from aporia.render.diagnostics import printable


class Html(str):
    """Markup. Any other string is text, and `tag` escapes it."""


def tag(name: str, *children: str, **attributes: object) -> Html:
    """`name` may carry classes, as in `div.line`."""
    name, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(f' {key.replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    inside = "".join(child if isinstance(child, Html) else escape(printable(child)) for child in children)
    return Html(f"<{name}{written}>{inside}</{name}>")
