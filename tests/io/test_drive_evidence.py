"""Each sign of a drive, beside the case that looks like it and is none."""

import numpy as np
import pytest

from physrc.io.drive_evidence import find_drive, holds_independent_values

STEPS = 2000


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


def drive_among(*columns):
    found = find_drive(np.column_stack(columns))
    return found and found.column


def remembering(input, random):
    return np.roll(input, 1) + input + 0.3 * random.normal(size=len(input))


def test_a_random_drive_is_uniform_unforeseen_and_remembered(random):
    uniform, normal = random.uniform(-1, 1, STEPS), random.normal(size=STEPS)
    for input in (uniform, np.sign(uniform)):
        assert drive_among(remembering(input, random), input) == 1
        assert drive_among(0.5 * input, input, remembering(input, random)) == 1
    assert drive_among(remembering(normal, random), normal) is None
    assert drive_among(normal, uniform) is None
    node = np.argsort(np.argsort(normal + 0.2 * np.roll(normal, 1)))
    assert drive_among(remembering(normal, random), node) is None
    assert drive_among(np.roll(uniform, 1)[:40] + 0.1 * normal[:40], uniform[:40]) is None


def test_a_waveform_is_far_cleaner_than_the_responses_that_follow_it(random):
    wave, noise = np.sin(np.arange(STEPS) / 3), random.normal(size=(3, STEPS))
    responses = wave + 0.1 * noise[0], wave**2 + 0.1 * noise[1]
    assert drive_among(*responses, wave) == 2
    assert drive_among(*responses, wave + 0.05 * noise[2]) is None
    assert drive_among(*(0.3 * wave + noise[:2]), wave) is None


def test_the_slots_of_a_mask_are_no_steps(random):
    input, mask = random.uniform(-1, 1, (2, STEPS))
    assert holds_independent_values(np.repeat(input, 5), 5)
    long = random.uniform(-1, 1, 20 * STEPS)
    assert holds_independent_values(np.repeat(long + 0.1 * np.roll(long, 2), 2), 2)
    assert not holds_independent_values(np.repeat(np.outer(input, mask[:20]), 5), 5)
