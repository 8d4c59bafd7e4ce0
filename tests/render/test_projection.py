import math
import random
from itertools import pairwise

import pytest

from aporia.render.picture import ticks
from aporia.render.projection import Projection, Shade, Stretch, View, shade_of
from tests.render.reports import cell, choice, count, finding, grid, real, report, spring


def strip(source, columns, **view):
    return "".join("XPTUS"[shade] for shade in Projection(source).picture(View("x", **view), columns)[0])


def line(spec, *pieces):
    return report([spec], [cell(kind, x=(lo, hi)) for kind, lo, hi in pieces])


def needle(lo, hi, spec=None):
    spec = spec or real("x", -10, 10)
    cells = [cell("P", x=(spec.lo, lo)), cell("S", (0,), x=(lo, hi)), cell("P", x=(hi, spec.hi))]
    return report([spec], cells, [finding({"x": lo}, {"x": (lo, hi)})])


def test_cells_that_end_on_a_pixel_border_do_not_spill():
    assert strip(line(real("x", 0, 1), ("T", 0, 0.3), ("S", 0.3, 0.7), ("P", 0.7, 1)), 10) == "TTTSSSSPPP"


def test_a_log_axis_is_drawn_by_decades():
    assert strip(line(real("x", 1, 1e4, log=True), ("T", 1, 10), ("U", 10, 1e4)), 8) == "TTUUUUUU"


def test_each_discrete_value_owns_a_stretch():
    assert strip(line(count("x", 1, 4), ("T", 1, 2), ("S", 3, 3), ("X", 4, 4)), 8) == "TTTTSSXX"
    assert strip(line(choice("x", 1, 2, 500), ("T", 1, 1), ("S", 2, 2), ("P", 500, 500)), 6) == "TTSSPP"
    assert strip(line(count("x", 1, 7, log=True), ("S", 1, 1), ("T", 2, 3), ("P", 4, 7)), 6) == "SSTTPP"


def test_a_range_as_wide_as_floats_go():
    assert strip(line(real("x", -1e308, 1e308), ("S", -1e308, 0), ("T", 0, 1e308)), 4) == "SSTT"


@pytest.mark.parametrize(("lo", "hi"), [(3, 3.00002), (3, 3), (0, 0), (-1e-300, 0), (-10, -10), (10, 10)])
def test_a_needle_is_visible_and_a_jump_keeps_it_so(lo, hi):
    source = needle(lo, hi)
    assert strip(source, 50).count("S") == 1
    projection = Projection(source)
    view = projection.focus(View("x"), source.findings[0])
    assert strip(source, 30, windows=view.windows).count("S") in ((1,) if lo == hi else (10, 11, 12))
    column, row = projection.pixel_of(View("x"), 50, 1, {"x": lo})
    assert projection.cell_at(View("x"), 50, 1, column, row).label == "SUSPICIOUS"


@pytest.mark.parametrize(("lo", "hi"), [(0, 5e-324), (-5e-324, 0), (-5e-324, 5e-324)])
def test_the_narrowest_region_of_the_widest_range_can_be_reached_and_left(lo, hi):
    source = needle(lo, hi, real("x", -1e308, 1e308))
    projection = Projection(source)
    view = projection.focus(View("x"), source.findings[0])
    assert view.windows["x"] == (lo - (hi - lo), hi + (hi - lo))
    assert strip(source, 3, windows=view.windows) == "PSP"
    assert projection.zoom(View("x", windows={"x": (lo, hi)}), 3).windows == view.windows


def test_slices_and_the_worst_case():
    inputs = [real("x", 0, 2), real("z", 0, 1)]
    cells = [cell("T", x=(0, 1), z=(0, 1)), cell("P", x=(1, 2), z=(0, 0.9)), cell("S", x=(1, 2), z=(0.9, 1))]
    assert strip(report(inputs, cells), 2) == "TS"
    assert strip(report(inputs, cells), 2, slices={"z": 0.5}) == "TP"
    assert strip(report(inputs, cells), 2, slices={"z": 0.9}) == "TS"


def test_depth_is_the_suspicious_share_of_the_flattened_inputs():
    inputs = [real("x", 0, 2), real("z", 1, 1e4, log=True), count("n", 1, 2)]
    cells = [cell("S", x=(0, 2), z=(1, 10), n=(1, 2)), cell("S", x=(1, 2), z=(10, 1e4), n=(2, 2))]
    projection = Projection(report(inputs, cells))
    assert projection.depth(View("x"), 2)[0] == pytest.approx([0.25, 0.625])
    assert projection.depth(View("x", slices={"n": 2}), 2)[0] == pytest.approx([0.25, 1])


def test_a_map_has_its_highest_row_first_and_shows_each_cell():
    source = grid(30, 20)
    picture = Projection(source).picture(View("x", "y"), 30, 20)
    for each in source.cells:
        assert picture[19 - each.bounds["y"][0], each.bounds["x"][0]] == shade_of(each)


def test_no_cells_yet_is_unknown():
    assert strip(line(real("x", 0, 1)), 3) == "UUU"
    assert Projection(line(real("x", 0, 1))).stretches("x") == [Stretch(Shade.UNKNOWN, 0, 1)]


def test_stretches_merge_and_keep_a_single_point():
    source = line(real("x", 0, 9), ("T", 0, 1), ("T", 1, 3), ("S", 3, 3), ("T", 3, 5), ("S", 5, 6), ("P", 6, 9))
    expected = [("TRUSTED", 0, 3), ("SUSPICIOUS", 3, 3), ("TRUSTED", 3, 5), ("SUSPICIOUS", 5, 6), ("PROVED", 6, 9)]
    assert [(shade.name, lo, hi) for shade, lo, hi in Projection(source).stretches("x")] == expected


def test_stretches_of_whole_numbers_do_not_share_ends():
    inputs = [count("x", 1, 9), real("z", 0, 2)]
    cells = [cell("T", x=(1, 9), z=(0, 1)), cell("T", x=(1, 3), z=(1, 2)), cell("S", x=(4, 5), z=(1, 2))]
    cells.append(cell("P", x=(6, 9), z=(1, 2)))
    assert [stretch[1:] for stretch in Projection(report(inputs, cells)).stretches("x")] == [(1, 3), (4, 5), (6, 9)]


def test_a_jump_turns_the_map_to_the_inputs_that_matter():
    source = spring()
    view = Projection(source).focus(View("steps", "mass", slices={"k": 1.0}), source.findings[1])
    assert "dt" in view.shown
    assert view.windows["dt"] == pytest.approx((0.0199999, 0.0200002))
    assert view.slices["k"] == source.findings[1].witness["k"]


SPECS = [
    real("x", -10, 10),
    real("x", -1e308, 1e308),
    real("x", 1e-300, 1e300, log=True),
    real("x", 0, 2e-323),
    real("x", 1, 1 + 1e-15),
    count("x", 0, 5),
    count("x", 1, 1e15),
    count("x", 1, 1e6, log=True),
    choice("x", 1, 2, 5, 70, 71),
]


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: f"{spec.kind}-{spec.lo}-{spec.hi}")
def test_any_walk_stays_in_range_and_zooming_out_comes_home(spec):
    projection, view, rng = Projection(line(spec, ("T", spec.lo, spec.hi))), View("x"), random.Random(1)
    for _ in range(200):
        if rng.random() < 0.6:
            view = projection.zoom(view, rng.choice([0.5, 0.5, 0.5, 2]), {"x": rng.random()})
        else:
            view = projection.pan(view, "x", rng.choice([-0.25, 0.25]))
        lo, hi = projection.window(view, "x")
        assert spec.lo <= lo < hi <= spec.hi
        assert set(projection.picture(view, 20)[0]) == {Shade.TRUSTED}
        places = [place for place, _ in ticks(projection.axis(view, "x"), 6)]
        assert len(places) >= 2 and all(0 <= a <= b <= 1 for a, b in pairwise(places))
    for _ in range(200):
        view = projection.zoom(view, 2)
    assert projection.window(view, "x") == (spec.lo, spec.hi)


def test_panning_stops_at_the_end_without_shrinking():
    projection = Projection(line(real("x", 0, 8), ("T", 0, 8)))
    view = projection.zoom(View("x"), 0.25)
    assert view.windows["x"] == (3, 5)
    for _ in range(9):
        view = projection.pan(view, "x", 0.4)
    assert view.windows["x"] == pytest.approx((6, 8))


def test_a_zoom_reaches_far_below_the_resolution_of_the_axis():
    projection, view = Projection(needle(0, 1e-40)), View("x")
    for _ in range(135):
        view = projection.zoom(view, 0.5)
    assert math.isclose(view.windows["x"][1], 10 / 2**135)
    assert list(projection.picture(view, 46)[0]).count(Shade.SUSPICIOUS) == 11
