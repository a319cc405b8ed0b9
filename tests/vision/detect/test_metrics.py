import numpy as np
import pytest

from app.vision.detect.curve_picture import curve_picture
from app.vision.detect.metrics import judge, summarise
from app.vision.detect.objects import Found
from tests.badges import photo

BLANK = np.zeros((9, 9), np.uint8)


def judged(name, placed, answers, **fields):
    """Answers are rows of x, score and class; every box is 10 pixels square."""
    x, scores, classes = np.array(answers, float).reshape(-1, 3).T
    found = Found(np.outer(x, (1, 0, 0, 0)) + np.array([0, 0, 10, 10]), scores, classes.astype(int))
    return judge(photo(BLANK, [(label, at, 0, 10, 10) for label, at in placed], name, **fields), found, "ab")


def test_a_worked_example():
    crowd = np.array([[200.0, 0, 50, 50]])
    report = summarise(
        [
            judged("fine", [("a", 0)], [(1, 0.9, 0), (210, 0.95, 0)], ignored=crowd),
            judged("twice", [("a", 0), ("a", 50)], [(0, 0.7, 0), (2, 0.6, 0), (50, 0.3, 0)]),
            judged("wrong class", [("a", 0), ("b", 30)], [(30, 0.8, 0)]),
        ],
        "ab",
        0.5,
        seconds=0.1,
    )
    assert (report.true_positives, report.false_positives, report.false_negatives) == (2, 2, 3)
    assert (report.precision, report.recall, report.f1) == pytest.approx((0.5, 0.4, 4 / 9))
    assert report.classes["a"].average_precision == pytest.approx((1 + 2 / 3 + 3 / 5) / 4)
    assert report.average_precision == pytest.approx(report.classes["a"].average_precision / 2)
    assert (report.nearest_ideal.threshold, report.nearest_ideal.recall) == (0.3, 0.6)
    assert [image.name for image in report.worst_images] == ["wrong class", "twice"]
    assert np.ptp(curve_picture(report), axis=2).any()


def test_finding_nothing_scores_nothing():
    report = summarise([judged("missed", [("a", 0)], [])], "ab", 0.5, seconds=0)
    assert (report.f1, report.average_precision, report.nearest_ideal, report.false_negatives) == (0, 0, None, 1)
    assert curve_picture(report).ndim == 3
