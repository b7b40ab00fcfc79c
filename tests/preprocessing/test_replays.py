"""The layout of replays, judged by counting the distinct values of a continuous input."""

import numpy as np
import pytest

from physrc.preprocessing.replays import append_replays, draw_run_input


def replayed(values):
    seen_before = np.ones(len(values), bool)
    seen_before[np.unique(values, return_index=True)[1]] = False
    return seen_before


@pytest.mark.parametrize("steps", [540, 999, 2000, 2200, 4000, 5000, 6000, 12_345, 100_000])
def test_an_input_is_kept_whole_and_followed_by_distinct_stretches_of_itself(steps):
    input = np.random.default_rng(steps).random(steps)
    played = append_replays(input)
    assert np.array_equal(played[:steps], input)
    assert 0.07 < len(played) / steps - 1 < 0.08
    assert replayed(played)[steps:].all()
    assert not replayed(played[steps:]).any()


def test_a_short_input_gets_no_replay():
    assert len(append_replays(np.arange(500.0))) == 500


def test_a_run_costs_under_8_percent_more_wherever_it_stops():
    again = np.cumsum(replayed(draw_run_input(50_000, 0, block=0)))
    assert (again / (np.arange(1, 50_001) - again)).max() < 0.08
    assert again[[999, 4999, 19_999]] == pytest.approx([70, 350, 1400], abs=3)


@pytest.mark.parametrize("size", [7, 400, 1234])
def test_blocks_of_any_size_and_their_washouts_replay_the_same_rows(size):
    whole = draw_run_input(6000, 0, block=0, seed=3)
    blocks = [
        draw_run_input(50 + size, first - 50, block=number, seed=3)[50:]
        for number, first in enumerate(range(0, 6000, size))
    ]
    joined, again = np.concatenate(blocks)[:6000], replayed(whole)
    assert np.array_equal(replayed(joined), again)
    assert np.array_equal(joined[again], whole[again])
    assert not np.isin(draw_run_input(6000, 0, block=0, seed=4), whole).any()
