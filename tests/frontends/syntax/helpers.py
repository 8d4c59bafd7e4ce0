"""Models in tests mark the expected span with « and »."""

from aporia.frontends.ap.semantics.compile import compile_source
from aporia.source.edits import apply_edits
from aporia.source.spans import split_lines

INPUTS = """\
input x in [1, 2]
input d : m in [1, 2]
input t : s in [1, 2]
input temp : degC in [1, 2]
input share : percent in [1, 2]
input angle : deg in [1, 2]
input n : count in [1, 9]
"""


def wrap(body):
    return f"model test {{\n{INPUTS}{body}\n}}\n"


def errors(text):
    return [each for each in compile_source(text).diagnostics if each.severity == "error"]


def model_of(body):
    compilation = compile_source(wrap(body))
    assert compilation.model is not None, compilation.diagnostics
    return compilation.model


def marked(text, span):
    lines = split_lines(text)
    for line, column, mark in ((span.end_line, span.end_column, "»"), (span.line, span.column, "«")):
        lines[line - 1] = lines[line - 1][: column - 1] + mark + lines[line - 1][column - 1 :]
    return "\n".join(lines)


def covered(text, span):
    return marked(text, span).partition("«")[2].partition("»")[0]


def check_mistake(body, code, fixed=None):
    """Exactly one error, at the marks; and its first fix gives `fixed`, which compiles."""
    text = wrap(body).replace("«", "").replace("»", "")
    found = errors(text)
    assert [each.code for each in found] == [code], found
    assert marked(text, found[0].span) == wrap(body)
    if fixed is not None:
        assert apply_edits(text, found[0].fixes[0].edits) == wrap(fixed)
        model_of(fixed)
    return found[0]


EVERYTHING = """\
# Uses every construct.
model everything "a \\"title\\"" {
  input ρ : kg/m^3 in [1, 1e3] log "density"
  input v : km/h in [0, 130]
  input n : count in [1, 20]
  input mode in {1, 2, 3}
  input room : degC in [-10, 40]
  output drag : N
  assume v > 1 /* inline */ or mode == 1

  let half = 1/2
  fn square(a) = a * a
  fn dynamic(density, speed) = half * density * square(speed to m/s)
  let q : Pa = dynamic(ρ, v)  # aporia: allow inaccurate
  let area = if mode == 1
    then 2 [m^2]
    else clamp(-drag / q, 0, 5)
  state work = 0
  loop n until step < 1e-3 [J] {
    let step = q * area * lerp(1 [m], 2 [m], 0.5)
    advance work = work + step
    watch work
    require not work < 0 "never negative"
  }
  let kelvin = room to K; require kelvin in [200, 400]
  require work ~ 0 within 1e9
  check monotone_up(q wrt v)
  check conserved(work)
  check accurate(kelvin, 1e-9)
}
"""
