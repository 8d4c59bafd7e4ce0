import pytest

from aporia.atlas.bands import Lines
from aporia.atlas.labels import label
from aporia.atlas.tree import Atlas, Proof
from aporia.atlas.trim import final_cells
from aporia.evidence.policy import Policy
from tests.helpers import observer_for


def atlas_of(body, values):
    observer = observer_for(body)
    observer.observe([(float(value),) for value in values])
    atlas = Atlas(observer.space, observer.observations)
    atlas.catch_up()
    return atlas, lambda cell, can_enclose=True: label(atlas, cell, observer.policy, can_enclose)[0]


def spread(count):
    return [(step + 0.5) / count for step in range(count)]


@pytest.mark.parametrize(
    ("samples", "proof", "expected"),
    [
        (4, Proof.UNDECIDED, "UNKNOWN"),
        (64, Proof.UNDECIDED, "UNKNOWN"),
        (65, Proof.UNDECIDED, "TRUSTED"),
        (4, Proof.HOLDS, "UNKNOWN"),
        (8, Proof.HOLDS, "TRUSTED"),
        (0, Proof.FAILS, "SUSPICIOUS"),
    ],
)
def test_trust_takes_samples_even_with_a_proof(samples, proof, expected):
    atlas, label_of = atlas_of("input x in [0, 1]\nlet y = x", spread(samples))
    atlas.root.proof = proof
    assert label_of(atlas.root) == expected


def test_the_quiet_side_of_a_cut_is_unknown_until_someone_has_looked():
    atlas, label_of = atlas_of("input x in [0, 1]\nrequire x < 0.9", spread(200))
    quiet, failing = atlas.split(atlas.root, 0, 0.5)
    assert (label_of(quiet), label_of(failing)) == ("UNKNOWN", "SUSPICIOUS")
    quiet.threatened = False
    assert label_of(quiet) == "TRUSTED"


def test_a_witness_on_a_shared_face_counts_for_both_cells():
    atlas, label_of = atlas_of("input x in [0, 1]\nrequire x != 0.5", [0.5])
    assert [label_of(part) for part in atlas.split(atlas.root, 0, 0.5)] == ["SUSPICIOUS"] * 2


def test_discrete_cells_share_no_value_and_need_no_more_samples_than_they_have_points():
    atlas, label_of = atlas_of("input n : count in [1, 4]\nlet y = n", [1, 2])
    left, right = atlas.split(atlas.root, 0, 2.0)
    assert (left.hi, right.lo, left.volume) == ([2], [3], 0.5)
    assert (label_of(left), label_of(right)) == ("TRUSTED", "UNKNOWN")


def test_samples_alone_exclude_a_cell_only_where_no_enclosure_could_be_asked():
    atlas, label_of = atlas_of("input x in [0, 1]\nassume x > 2", spread(20))
    assert (label_of(atlas.root), label_of(atlas.root, can_enclose=False)) == ("UNKNOWN", "EXCLUDED")


def test_free_cuts_leave_an_unknown_strip_between_failing_and_trusted():
    atlas, label_of = atlas_of("input x in [0, 1]\nrequire x < 0.8", spread(200))
    cells = sorted(final_cells(atlas, Policy()), key=lambda cell: cell.lo)
    assert [label_of(cell) for cell in cells] == ["TRUSTED", "UNKNOWN", "SUSPICIOUS"]
    assert cells[2].lo == [0.7975]
    assert atlas.root.is_leaf


def test_a_band_is_the_closest_pair_across_the_edge():
    atlas, _ = atlas_of("input x in [0, 1]\nrequire x < 0.8", [0.1, 0.79, 0.7999, 0.801, 0.9])
    passing = atlas.observations.passing()
    (bracket,) = Lines(atlas.space, atlas.observations).brackets(~passing, passing)
    assert [atlas.observations.points[end] for end in (bracket.outer, bracket.inner)] == [(0.7999,), (0.801,)]
