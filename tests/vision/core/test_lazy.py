import threading
from concurrent.futures import ThreadPoolExecutor

from app.vision.core.lazy import lazy
from app.vision.core.records import Record


def test_a_record_works_it_out_once_and_keeps_it_out_of_its_fields():
    calls = []

    class Square(Record):
        side: int

        @lazy
        def area(self):
            calls.append(self.side)
            return self.side**2

    square = Square(side=3)
    assert (square.area, square.area, calls) == (9, 9, [3])
    assert square.model_dump() == {"side": 3}


def test_one_object_does_not_wait_for_another():
    both_inside = threading.Barrier(2, timeout=10)

    class Slow:
        @lazy
        def turn(self):
            return both_inside.wait()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda each: each.turn, [Slow(), Slow()])) == [0, 1]
