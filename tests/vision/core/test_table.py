import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import computed_field

from app.vision.core.geometry import Point
from app.vision.core.records import Record
from app.vision.core.table import SCIENTIFIC, Lists, Rounded, Table, Words, json_of, named

numbers = st.lists(st.floats(-1e300, 1e300) | st.floats(-1000, 1000))


def written(column):
    return json.loads(Table(dict, column).json())


@given(numbers, st.integers(0, 12))
def test_numbers_are_rounded_to_their_decimals(values, decimals):
    expected = pytest.approx(values, abs=0.51 * 10**-decimals, rel=1e-12)
    assert written(Rounded(np.array(values), decimals)) == expected


@given(numbers)
def test_scientific_numbers_keep_their_digits(values):
    assert written(Rounded(np.array(values), SCIENTIFIC)) == pytest.approx(values, rel=1e-12, abs=1e-300)


def test_numbers_are_spelt_shortly():
    assert Table(float, np.array([0, -1e-9, 12.5, -0.03, 100, 9.99999])).json() == b"[0.0,0.0,12.5,-0.03,100.0,10.0]"
    assert Table(int, np.array([0, -7, 1000])).json() == b"[0,-7,1000]"


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_what_json_has_no_number_for_is_an_error(value):
    with pytest.raises(ValueError, match="not finite"):
        written(np.array([value]))


def test_every_kind_of_column():
    inner = Lists(named("xy", np.arange(6).reshape(3, 2)), np.array([0, 0, 1, 3]))
    columns = {
        "word": Words(['a "b"', "é"], np.array([1, 0])),
        "truth": np.array([True, False]),
        "pair": np.eye(2),
        "nothing": None,
        "lists": Lists(inner, np.array([0, 3, 3])),
    }
    points = [{"x": x, "y": x + 1} for x in (0, 2, 4)]
    assert written(columns) == [
        {"word": "é", "truth": True, "pair": [1, 0], "nothing": None, "lists": [[], points[:1], points[1:]]},
        {"word": 'a "b"', "truth": False, "pair": [0, 1], "nothing": None, "lists": []},
    ]


def test_a_record_treats_its_tables_as_lists():
    class Answer(Record):
        first: Table[Point]

        @computed_field
        @property
        def second(self) -> Table[Point]:
            return Table(Point, named("xy", np.empty((0, 2))))

    answer = Answer(first=Table(Point, named("xy", np.array([(1.5, 2)]))))
    assert json_of(answer) == answer.model_dump_json().encode() == b'{"first":[{"x":1.5,"y":2.0}],"second":[]}'
    assert list(answer.first) == [Point(x=1.5, y=2)]
    schema = Answer.model_json_schema(mode="serialization")
    assert schema["properties"]["second"]["items"] == {"$ref": "#/$defs/Point"}
