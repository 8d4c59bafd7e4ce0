import subprocess
import sys
import textwrap

from tests.outside.helpers import aporia, strict_json, write

ROOT_OF = """
    import math

    # aporia: input x in [-1, 4]
    def root(x, scale=2):
        return scale * math.sqrt(x)
"""


def module(folder, text, name="code_under_test.py"):
    return write(folder, name, textwrap.dedent(text).lstrip("\n"))


def command(*words):
    return aporia(*words, "--interpreter", sys.executable)


def reports(*words, budget=200):
    result = command(*words, "--json", "--budget", budget)
    return result.exit_code, [strict_json(line) for line in result.stdout.splitlines()]


def underlined(report, finding):
    return report.sources.text_at(finding.origin)


def rerun(line):
    """What the line of Python that reproduces a finding prints last."""
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", line], capture_output=True, text=True)
    return (done.stdout + done.stderr).splitlines()[-1]
