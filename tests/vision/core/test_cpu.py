import time

import pytest

from app.vision.core.cpu import spread, working
from app.vision.core.errors import LimitError


def test_spread_keeps_order_even_when_nested():
    assert spread(lambda row: spread(lambda column: row * column, range(5)), range(9)) == [
        [row * column for column in range(5)] for row in range(9)
    ]


def test_spread_raises_what_an_item_raised():
    with pytest.raises(ZeroDivisionError):
        spread(lambda number: 1 / number, [3, 2, 1, 0, 5])


def test_overdue_work_stops():
    started = []
    with working(0.02), pytest.raises(LimitError, match="time limit"):
        spread(lambda item: (started.append(item), time.sleep(0.03)), range(1000))
    assert len(started) < 1000
