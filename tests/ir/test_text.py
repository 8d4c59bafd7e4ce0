import pickle
import random
import re
import struct
from dataclasses import replace

import pytest

from aporia.frontends.ap.semantics.compile import compile_source
from aporia.ir import model as ir
from aporia.ir.fingerprint import fingerprint
from aporia.ir.text import from_text, to_text
from aporia.ir.verify import InvalidModel
from tests.frontends.syntax.helpers import EVERYTHING, model_of
from tests.helpers import loaded


def expression(rng, depth):
    if depth == 0:
        return rng.choice(["x", "n", "pi", "inf", repr(rng.uniform(-1, 1) * 10.0 ** rng.randint(-320, 308))])
    forms = ["({} + {})", "({} / {})", "f({}, {})", "(if {} < {} then {} else 0)", "fma({}, {}, {})", "-sqrt({})"]
    return rng.choice(forms).format(*(expression(rng, rng.randrange(depth)) for _ in range(3)))


@pytest.mark.parametrize("seed", range(30))
def test_generated_models_round_trip(seed):
    rng = random.Random(seed)
    model = model_of(
        f"precision {rng.choice(['f32', 'f64'])}\nfn f(a, b) = a * b\nstate s = {expression(rng, 4)}\n"
        f"loop n until s > 1 {{ loop 2 {{ advance s = {expression(rng, 4)} }} }}"
    )
    assert repr(from_text(to_text(model))) == repr(model)


def test_every_construct_round_trips():
    model = compile_source(EVERYTHING).model
    assert repr(from_text(to_text(model))) == repr(model)


@pytest.mark.parametrize("bits", ["8000000000000000", "0000000000000001", "fff0000000000000", "fff8000000000123"])
def test_constants_keep_their_bits(bits):
    model = model_of("let y = 1")
    constant = replace(model.body[0], value=struct.unpack(">d", bytes.fromhex(bits))[0])
    (read,) = from_text(to_text(replace(model, body=(constant,)))).body
    assert struct.pack(">d", read.value).hex() == bits


def test_a_text_that_lacks_an_instruction_or_its_version_is_refused():
    lines = to_text(compile_source(EVERYTHING).model).splitlines()
    needed = [
        index for index, line in enumerate(lines) if " = mul" in line or line.strip().startswith(("else", "until"))
    ]
    for index in (0, 1, *needed, len(lines) - 1):
        with pytest.raises(InvalidModel):
            from_text("\n".join(lines[:index] + lines[index + 1 :]))


def test_fingerprint_sees_meaning_only():
    def of(body):
        return fingerprint(model_of(body))

    original = of("let y = x - 0\nloop 2 { watch y+1 }\nrequire y>0")
    assert of("# moved\n\nlet y = (x - 0.0)\nloop 2 {\nwatch y + 1 }\nrequire y > 0") == original
    assert of("let y = x - -0\nloop 2 { watch y+1 }\nrequire y>0") != original
    assert of("let y = x - 0\nloop 2 { watch y+1 }\nrequire y>=0") != original


def test_elements_are_stored_and_are_read_from_the_names_of_earlier_versions():
    model = loaded("input a[2, 2] in [0, 1]\ninput s in [0, 1]\nlet b = a * s").model
    assert (model.inputs[2].element, model.inputs[4].element) == (ir.Element("a", (1, 0)), None)
    assert [result.whole_name for result in model.results] == ["b"] * 4
    text = to_text(model)
    earlier = re.sub(r', "element": \{[^}]*\}', "", text).replace("aporia.ir/3", "aporia.ir/2")
    assert "element" not in earlier and from_text(text) == from_text(earlier) == model


def test_a_part_of_a_complex_value_is_stored():
    model = loaded("input x in [0, 1]\nlet y = x").model
    part = ir.Element("z", (3,), "imag")
    model = replace(model, inputs=(replace(model.inputs[0], name=part.name, element=part),))
    assert from_text(to_text(model)).inputs[0].element == part and part.name == "z[3].imag"


def test_a_model_pickles_alike_whatever_has_been_asked_of_it():
    model = replace(loaded("input x in [0, 1]\nstate s = x\nloop 3 { advance s = s / 2 }").model)
    before = pickle.dumps(model)
    assert len(model.loops) == 1
    assert pickle.dumps(model) == before
    assert pickle.loads(before).loops == model.loops
