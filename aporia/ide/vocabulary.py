"""What the language's own words mean, and how each statement is usually written."""

from typing import NamedTuple


class Keyword(NamedTuple):
    usage: str
    help: str
    snippet: str = ""  # `${1:name}` is a place to fill in


STATEMENTS = {
    "model": Keyword('model name "title" { ... }', "A file holds one model.", "model ${1:name} {\n\t$0\n}"),
    "input": Keyword(
        "input name : unit in [lo, hi]",
        "A value that a campaign varies. Add `log` to search by decades, or write `{a, b}` for a choice.",
        "input ${1:x} : ${2:m} in [${3:0}, ${4:1}]",
    ),
    "output": Keyword("output name : unit", "A value that outside code supplies.", "output ${1:y} : ${2:m}"),
    "let": Keyword("let name = value", "Names a value. Its unit is inferred.", "let ${1:name} = $0"),
    "state": Keyword("state name = start", "A value that `advance` changes in a loop.", "state ${1:name} = $0"),
    "fn": Keyword(
        "fn name(a, b) = value",
        "A formula, or a body in braces that ends with `return`. Its units and shapes are checked at each call.",
        "fn ${1:f}(${2:x}) = $0",
    ),
    "return": Keyword("return a, b", "Ends the body of a `fn`, and gives one value or several.", "return $0"),
    "use": Keyword(
        'use "library.ap" (names)', "Brings the names of a library, or those that are listed.", 'use "$1.ap"'
    ),
    "unit": Keyword("unit name = size", "A multiple of other units; with no size, a new base unit.", "unit ${1:name}"),
    "precision": Keyword("precision f32", "Computes in `f64`, `f32`, `f16` or `bf16`.", "precision ${1:f32}"),
    "assume": Keyword("assume condition", "Rules points out. They are never judged.", "assume $0"),
    "loop": Keyword(
        "loop n until condition { ... }",
        "Runs `n` passes. With `until`, `n` is a cap, and reaching it is a finding.",
        "loop ${1:100} {\n\t$0\n}",
    ),
    "advance": Keyword("advance name = value", "Changes a `state`, at once.", "advance ${1:name} = $0"),
    "watch": Keyword("watch name = value", "Records a value on each pass, as a trace.", "watch $0"),
    "require": Keyword("require condition", "A rule that must hold for every input.", "require $0"),
    "check": Keyword("check relation(y wrt x)", "A relation that must hold between runs.", "check $0"),
}
OUTSIDE_LOOPS = frozenset({"input", "output", "state", "fn", "assume", "precision", "use", "unit"})
IN_FUNCTIONS = ("let", "state", "loop", "advance", "require", "return")
IN_LIBRARIES = ("use", "fn", "let", "unit")

WORDS = {
    "if": Keyword(
        "if a then b else c", "Only the branch that is taken counts.", "if ${1:test} then ${2:a} else ${3:b}"
    ),
    "then": Keyword("if a then b else c", "The value where the condition holds."),
    "else": Keyword("if a then b else c", "The value where the condition does not hold."),
    "to": Keyword("value to unit", "Converts a value. Nothing is converted without it."),
    "in": Keyword("x in [lo, hi]", "A range, with both its ends.", "in [${1:0}, ${2:1}]"),
    "log": Keyword("in [lo, hi] log", "Searches the range, and measures its volume, by decades."),
    "until": Keyword("loop n until condition", "Ends the loop. It is tested after each pass."),
    "within": Keyword("a ~ b within rel, abs", "The tolerances of `~`. By default `rel` is 1e-9, or 1e-5 in f32."),
    "for": Keyword("[value for i in 0..n]", "An element for each whole number of a run, or each element of an array."),
    "as": Keyword("loop n as k", "Counts the passes from 0."),
    "wrt": Keyword("y wrt x", "With respect to: `x` varies, and the other inputs stay."),
    "and": Keyword("a and b", "Both hold."),
    "or": Keyword("a or b", "At least one holds."),
    "not": Keyword("not a", "It does not hold."),
    "true": Keyword("true", "A truth value."),
    "false": Keyword("false", "A truth value."),
}
KEYWORDS = STATEMENTS | WORDS
