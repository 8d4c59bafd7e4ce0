"""The search on generated models, which nothing in the engine can know."""

from functools import cache
from statistics import fmean

import pytest

from aporia.bench.corpus import Entry, read_corpus
from aporia.bench.needles import KINDS, generate, write_corpus
from aporia.bench.verify import verify
from tests.quality.helpers import scored

BUDGET = 640
# Each seed draws a new model of each kind, and seeds its campaign.
SEEDS = (101, 102, 103)


@cache
def scores(kind, prove=True):
    seeds = SEEDS if prove else SEEDS[:1]
    return [scored(generate(kind, seed), budget=BUDGET, seed=seed, prove=prove) for seed in seeds]


def every_score(prove=True):
    return [score for kind in KINDS for score in scores(kind, prove)]


@pytest.mark.parametrize("kind", KINDS)
def test_the_generated_truth_holds(kind):
    needle = generate(kind, SEEDS[0])
    assert verify(Entry(needle.name, needle.source, needle.truth)) == []


def test_needles_are_seeded_and_can_be_written_as_a_corpus(tmp_path):
    write_corpus(tmp_path, [generate("round_2d", 1), generate("round_2d", 2)])
    first, second = read_corpus(tmp_path)
    assert (first.source, first.truth) == (generate("round_2d", 1).source, generate("round_2d", 1).truth)
    assert first.truth != second.truth


@pytest.mark.parametrize("kind", KINDS)
def test_every_needle_is_detected_and_never_proved(kind):
    assert [(score.detected, score.false_proof) for score in scores(kind)] == [(True, False)] * len(SEEDS)


@pytest.mark.parametrize("kind", KINDS)
def test_no_campaign_trusts_much_of_a_needle(kind):
    assert max(score.false_trust for score in scores(kind)) <= 0.05


def test_false_trust_is_rare_and_not_bought_with_unknown():
    assert fmean(score.false_trust for score in every_score()) <= 0.005
    assert fmean(score.volume["unknown"] for score in every_score()) <= 0.05


@pytest.mark.parametrize("prove", [True, False])
def test_nine_in_ten_are_localised(prove):
    assert fmean(score.localised for score in every_score(prove)) >= 0.9


def test_nine_in_ten_boundaries_are_hit():
    assert fmean(hit for score in every_score() for hit in score.boundary_hits) >= 0.9


def test_even_sampling_misses_most_needles():
    """Otherwise the hit rates above would say nothing about the search."""
    sampled = [scored(generate(kind, SEEDS[0]), budget=BUDGET, strategy="stratified") for kind in KINDS]
    assert fmean(score.localised for score in sampled) < 0.5
