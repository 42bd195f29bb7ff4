from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muster.api import crds
from muster.api.duration import parse_duration
from muster.api.quantity import QUANTITY, format_amount, parse_quantity, parse_quota


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1E", 10**18),
        ("1e3", 1000),
        ("1E3", 1000),
        ("1e-3", Fraction(1, 1000)),
        ("0.5", Fraction(1, 2)),
        (".5", Fraction(1, 2)),
        ("5.", 5),
        ("500m", Fraction(1, 2)),
        ("100n", Fraction(1, 10**7)),
        ("1.5Gi", 3 * 2**29),
        ("1Ei", 2**60),
        ("16k", 16_000),
        (7, 7),
        ("1e999999999", 10**99),
    ],
)
def test_quantities(text, value):
    assert parse_quantity(text) == value


@pytest.mark.parametrize("text", ["", "Gi", "1K", "1 Gi", "1gi", "1e", "1.2.3", "\u0661", "1\n"])
def test_bad_quantities_are_named(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)


@given(st.from_regex(QUANTITY, fullmatch=True))
def test_what_the_schema_admits_can_be_read(text):
    assert parse_quantity(text) >= 0


@given(st.sampled_from(["cpu", "memory", "nvidia.com/gpu"]), st.integers(0, 10**30))
def test_amounts_survive_formatting(resource, amount):
    assert parse_quota({resource: format_amount(resource, amount)}) == {resource: amount}


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("10m", 600), ("1h30m", 5400), ("7d", 604_800), ("250ms", 0.25)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "10", "-1s", "1 h", "soon"])
def test_bad_durations_are_named(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


def test_the_crds_match_the_models():
    folder = Path(__file__).parents[2] / "crds"
    assert {path.name: path.read_text() for path in folder.iterdir()} == crds.render(), "run `make crds`"
