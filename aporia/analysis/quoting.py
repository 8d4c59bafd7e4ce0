"""Shows the line of a settings file that a JSON or TOML parser stopped at."""

import re


def with_its_line(message: str, text: str) -> str:
    """The line is given in escapes, which show up a typographic sign or a no-break space."""
    numbers = re.findall(r"at line (\d+)", message)
    line = text.split("\n")[int(numbers[-1]) - 1].strip(" \t") if numbers else ""
    return f"{message}: {line[:80]!a}" if line else message
