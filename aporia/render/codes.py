"""The catalogue of diagnostic and finding codes. `python -m aporia.render.codes` writes docs/diagnostics.md."""

from typing import NamedTuple


class Code(NamedTuple):
    summary: str
    advice: str
    example: str = ""  # statements that raise it, in a model with `input x : m in [1, 2]`


DIAGNOSTICS = {
    "unreadable": Code("The file is missing, binary or not UTF-8.", "Check the path, and save the file as UTF-8."),
    "settings": Code(
        "A flag or a project default does not fit this model.", "The message names the setting and what it needs."
    ),
    "contract": Code(
        "The contract of a Python or C function is missing, misplaced, or does not fit its parameters.",
        "Put `# aporia:` statements directly above the `def`, with a range for each parameter that has no default.",
    ),
    "import": Code(
        "A function could not be imported or built, or called as its contract says.",
        "If a package is missing, name the Python that has it with `--interpreter`. Give C its flags with `--cflags`.",
    ),
    "internal": Code(
        "Aporia itself failed on this model, so there is no verdict.", "Report it, with the model and the traceback."
    ),
    "syntax": Code(
        "The text does not follow the grammar.", "The other statements are still checked.", "let y = (x + x"
    ),
    "spelling": Code(
        "A habit from another language, or a character pasted from a paper.", "Apply the fix.", "let y = x ** 2"
    ),
    "decimal-comma": Code(
        "A comma seems to stand for a decimal point.",
        "Write a point; or, for two numbers, put a space after the comma.",
        "input y in [0,5, 1,5]",
    ),
    "limit": Code("The model is past a stated limit.", "See [Limits](language.md#limits).", "loop 1e12 { }"),
    "unknown-name": Code(
        "No such name is visible here.", "Declare it above, or correct its spelling.", "let y = sqr(x)"
    ),
    "duplicate-name": Code(
        "A name is declared twice.", "Rename one. A value that changes is a `state`.", "let x = 2 * 3"
    ),
    "misplaced": Code(
        "A statement or clause cannot stand here.", "The message says where it can.", "loop 3 { state s = x }"
    ),
    "type-mismatch": Code(
        "A number stands for a truth value, or the reverse.", "Compare the number, or use `if`.", "require x"
    ),
    "arguments": Code("A call has too many or too few arguments.", "The message shows its form.", "let y = max(x)"),
    "shape": Code(
        "Arrays do not fit each other, or an array stands where a single value must.",
        "The message shows the shapes.",
        "let y = [1, 2] * [x, x, x]",
    ),
    "index": Code(
        "A constant index is out of range or not whole.",
        "Indices start at 0, and `a..b` includes both ends.",
        "let v = [x, x]\nlet y = v[2]",
    ),
    "library": Code(
        "A library is missing, has an error, or is part of a cycle; or the file to run is a library.",
        "The path of a `use` is relative to the file that it stands in.",
        'use "missing.ap"',
    ),
    "not-constant": Code(
        "A bound, a size or a parameter of a `check` must be a finite constant.",
        "Use literals and constant `let`s. To tie one input to another, use `assume`.",
        "input y : m in [0, x]",
    ),
    "domain": Code(
        "An input's range or set is empty or does not suit its kind.", "Correct its bounds.", "input y in [0, 1] log"
    ),
    "relation": Code(
        "A `check` is unknown or has the wrong arguments.",
        "See [Relations](language.md#relations).",
        "let y = 2 * x\ncheck monotone_up(y wrt y)",
    ),
    "unknown-unit": Code("No unit has this name.", "Names are case-sensitive.", "let y = x to metr"),
    "unit-misread": Code(
        "This unit name does not mean what it seems to.", "Write the unit out, as in `N*m`.", "let y = 3 [Nm]"
    ),
    "unit-mismatch": Code(
        "Two values must have the same dimension and scale, and do not.",
        "If only the scale differs, convert one with `to`. Otherwise the formula lacks a factor.",
        "let y = x + 3 [km]",
    ),
    "unit-not-pure": Code(
        "An unscaled pure number is needed.",
        "Convert with `to rad` or `to 1`, divide by a reference, or use `value` in an empirical fit.",
        "let y = exp(x)",
    ),
    "unit-ambiguous": Code("The text has two readings.", "Choose one, with brackets or a unit.", "let y = x + 1/2 [m]"),
    "unit-conversion": Code(
        "`to` cannot make this conversion.",
        "The dimensions must agree. Between `Hz` and `rad/s` or `rpm`, write the factor of 2 pi yourself.",
        "let y = x to s",
    ),
    "offset-temperature": Code(
        "`degC` or `degF` is used as if its scale started at zero.", "Convert it with `to K`.", "let y = x * 20 [degC]"
    ),
    "number-range": Code(
        "A warning: a literal is stored as 0 or infinity.", "Rescale it, or use `f64`.", "let y = x * 1e999"
    ),
    "unused": Code(
        "A hint: nothing reads this input, constant, function or loop value.",
        "Use it or remove it. A computed top-level number that nothing reads is a result, and gets no hint.",
        "let y = 2",
    ),
}

FINDINGS = {
    "rule-violated": Code(
        "A `require` is false at the witness.",
        "Correct the formula or the rule; or narrow the range, or `assume` the case away, if it cannot occur.",
    ),
    "non-finite": Code(
        "A result or its gradient is NaN or infinite.",
        "The origin is the operation that made it so. Guard its operand, or use a form that does not overflow.",
    ),
    "relation-broken": Code(
        "A `check` fails, also in exact arithmetic.",
        "Compare the executions shown. Look for a wrong sign, or branches that do not meet.",
    ),
    "inaccurate": Code(
        "Rounding takes a result far from its exact value.",
        "The origin is where the digits are lost. `aporia fix` offers a stable form if it can verify one.",
    ),
    "no-convergence": Code(
        "A loop reached its cap before its `until` held.",
        "Improve the first guess, raise the cap, or ask for a tolerance that the precision can reach.",
    ),
    "step-limit": Code(
        "An execution was stopped at the limit on instructions.", "Bound the loop's count, or narrow its input."
    ),
    "raised": Code(
        "An index picked no element of its array, Python raised an exception, or C aborted or did something undefined.",
        "Guard the index; or call the function with the witness to see the traceback.",
    ),
    "anomaly": Code(
        "Two independent measurements are both unusual at one point, though no rule is broken.",
        "Look at the witness. If the behaviour is wrong, state a `require` or `check` that says so.",
    ),
}

HINTS = {
    "spared": Code(
        "A result loses digits somewhere, and the default limits on accuracy spare it.",
        "If those digits matter, add the `check accurate` that the hint gives.",
    ),
    "no-derivative": Code(
        "A framework's gradient is NaN or infinite at a point where the true derivative is undefined or huge.",
        "If training can reach that point, add `check differentiable(result)`, and smooth or clamp the operation.",
    ),
    "narrowed": Code(
        "The campaign judged only part of the model's domain, as `--set` or `--range` asked.",
        "The verdict says nothing of the other values.",
    ),
}

CODES = DIAGNOSTICS | FINDINGS | HINTS


def reference_page() -> str:
    parts = ["# Diagnostic codes", "<!-- Generated: python -m aporia.render.codes > docs/diagnostics.md -->"]
    sections = (
        ("Checking a model", "Each example stands in a model that has `input x : m in [1, 2]`.", DIAGNOSTICS),
        ("Findings of a campaign", "To accept a known finding, put `# aporia: allow CODE` on its line.", FINDINGS),
        ("Hints of a campaign", "A hint fails nothing.", HINTS),
    )
    for title, introduction, codes in sections:
        parts += [f"## {title}", introduction]
        for name, code in codes.items():
            parts += [f"### {name}", f"{code.summary} {code.advice}"]
            if code.example:
                parts.append(f"```\n{code.example}\n```")
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(reference_page())
