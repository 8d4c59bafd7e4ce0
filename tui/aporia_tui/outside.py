"""Asking the user which outside code to run."""

from aporia.outside.code import NamedFunction, OutsideCode, Program

QUESTION = "Type the program that supplies the outputs, or --python FILE.py:FUNCTION.\nIt will run on this machine."


def read_answer(answer: str) -> OutsideCode:
    """Raises `SettingsError`."""
    flag, _, rest = answer.partition(" ")
    if flag == "--python":
        return NamedFunction(rest.strip())
    return Program(rest.strip() if flag == "--program" else answer)
