"""A model, its library and another user of that library, in the editor."""

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.server.helpers import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

LIBRARY = "let shift = 1\n\nfn root(a) {\n  return sqrt(a - shift)\n}\n"
MODEL = 'use "roots.ap" (root)\nmodel m {\n  input x[3] in [0, 2]\n  let y = root(x)\n}\n'
OTHER = 'model other {\n  use "roots.ap"\n  let taken = root(shift) + 1\n  fn fourth(a) = root(root(a))\n}\n'


@pytest.fixture(autouse=True)
def project(tmp_path):
    (tmp_path / "roots.ap").write_text(LIBRARY)
    (tmp_path / "other.ap").write_text(OTHER)


async def test_editing_a_library_rechecks_its_users_and_outdates_their_results(open_file, tmp_path):
    model, library = open_file(MODEL, "m.ap", budget=200), open_file(LIBRARY, "roots.ap", budget=200)
    await model.command("aporia.run")
    await model.says("1 finding")
    assert [library.under(each.range) for each in await library.diagnostics()] == ["sqrt(a - shift)"]
    library.replace("let shift", "# a note\nlet shift")
    await model.says("1 finding")
    library.replace("= 1", "= 0")
    await model.says("out of date")
    assert (await model.command("aporia.run"))["findings"] == []  # from the text that was never saved
    library.replace("a - shift", "a - lift")
    await model.shows("`lift` is not declared")
    library.close()
    (tmp_path / "roots.ap").unlink()
    await model.shows("no such file")


async def test_a_finding_in_a_library_marks_its_call_and_goes_with_its_model(open_file, client):
    model, library = open_file(MODEL, "m.ap", budget=200), open_file(LIBRARY, "roots.ap", budget=200)
    model.save()
    await model.command("aporia.run")
    assert model.under((await model.shows("in roots.ap: ")).range) == "root(x)"
    model.replace("root(x)", "x")
    await until(lambda: not client.published[library.uri].diagnostics)
    model.replace("y = x", "y = root(x)")
    model.close()
    await until(lambda: client.published[library.uri].diagnostics)
    model.path.unlink()
    await until(lambda: not client.published[library.uri].diagnostics)


async def test_definition_references_and_rename_cross_files(open_file):
    model = open_file(MODEL, "m.ap")
    (place,) = await model.ask(types.TEXT_DOCUMENT_DEFINITION, "‸root(x)")
    assert (place.uri.rpartition("/")[2], place.range.start.line) == ("roots.ap", 2)
    (place,) = await model.ask(types.TEXT_DOCUMENT_DEFINITION, "ro‸ots.ap")
    assert place.uri.endswith("/roots.ap")
    found = await model.ask(types.TEXT_DOCUMENT_REFERENCES, "‸root(x)", context=types.ReferenceContext(True))
    assert len(found) == 6
    edit = await model.ask(types.TEXT_DOCUMENT_RENAME, "‸root(x)", new_name="radix")
    assert {uri.rpartition("/")[2]: len(each) for uri, each in edit.changes.items()} == {
        "m.ap": 2,
        "roots.ap": 1,
        "other.ap": 3,
    }
    with pytest.raises(JsonRpcException, match=r"something else in .*other\.ap"):
        await model.ask(types.TEXT_DOCUMENT_RENAME, "‸root(x)", new_name="a")


async def test_arrays_are_summed_up_and_checked_whole_after_a_pause(open_file):
    text = "model m {\n  input u[50] in [0, 1]\n  let y = [2 * u[i] for i in 0..49]\n  let z = 1 / norm(u)\n}\n"
    model = open_file(text, budget=200)
    await model.hints_show("50 elements ∈ [0, 2]")
    (place,) = await model.ask(types.TEXT_DOCUMENT_DEFINITION, "‸norm")
    assert place.uri.endswith("/standard.ap")
    model.replace("2 * u[i]", "u[if i == 25 then 50 else i]")
    await model.shows("index 50 is out of range")


async def test_a_finding_in_a_standard_function_is_shown_at_its_call(open_file):
    model = open_file("model m {\n  input u[2] in [1, 1e200] log\n  let z = 2 * norm(u)\n}\n", budget=200)
    await model.command("aporia.run")
    assert [model.under(each.range) for each in await model.diagnostics()] == ["norm(u)"]
