import json

import pytest

import physrc


@pytest.fixture
def analyze():
    return lambda states, drive, **options: physrc.analyze(physrc.recording(states, drive), **options)


@pytest.fixture
def findings():
    """A result's findings, as a message for each code."""
    return lambda result: {entry["code"]: entry["message"] for entry in json.loads(result.attrs["findings"])}
