import contextlib
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.vision.core.errors import InputError
from app.vision.detect.objects import DetectOptions
from app.vision.detect.viola_jones.read_xml import is_cascade_xml, read_cascade
from app.vision.detect.viola_jones.write_xml import cascade_xml
from tests.vision.detect.viola_jones.made_up import DARK_SQUARE_XML, random_stages, texture

OLD_XML = b"""<?xml version="1.0"?>
<opencv_storage><my_detector type_id="opencv-haar-classifier"><size>
  24 16</size><stages><_><!-- stage 0 --><trees><_>
    <_><feature><rects><_>0 0 8 6 -1.</_><_>0 2 8 2 3.</_></rects><tilted>0</tilted></feature>
      <threshold>1.5e-002</threshold><left_node>1</left_node><right_val>0.75</right_val></_>
    <_><feature><rects><_>9 1 4 4 -1.</_><_>9 1 2 2 2.</_><_>9 5 2 2 2.</_></rects><tilted>1</tilted></feature>
      <threshold>-0.25</threshold><left_val>-1.</left_val><right_val>0.5</right_val></_>
  </_></trees><stage_threshold>0.25</stage_threshold><parent>-1</parent><next>-1</next></_></stages>
</my_detector></opencv_storage>"""


def test_the_old_format_is_read():
    stages = read_cascade(OLD_XML).stages
    assert (stages.width, stages.height, stages.thresholds.tolist()) == (24, 16, [0.25])
    assert stages.children.tolist() == [[1, 0], [0, 0]]
    assert stages.votes.tolist() == [[0, 0.75], [-1, 0.5]]
    assert stages.tests.tilted.tolist() == [False, True]
    assert stages.tests.rectangles[1].tolist() == [[9, 1, 4, 4], [9, 1, 2, 2], [9, 5, 2, 2]]
    assert stages.tests.weights.tolist() == [[-1, 3, 0], [-1, 2, 2]]


@pytest.mark.parametrize(("kind", "nodes_per_tree"), [("upright", 1), ("tilted", 4), ("lbp", 1), ("lbp", 2)])
def test_what_is_written_reads_back_the_same(kind, nodes_per_tree):
    stages = random_stages(kind, nodes_per_tree)
    if kind != "lbp":
        stages.tests.rectangles[stages.tests.weights == 0] = 0
    assert read_cascade(cascade_xml(stages)).stages.model_dump(mode="json") == stages.model_dump(mode="json")


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + DARK_SQUARE_XML.replace(b"\n", b"\r\n"),
        DARK_SQUARE_XML.decode().encode("utf-16"),
        b"\n  " + DARK_SQUARE_XML + b"\0\0 stray words",
        b"<!-- a licence -- (c) Jos\xe9 <a@example.org> & co ---->\n" + DARK_SQUARE_XML,
        DARK_SQUARE_XML.replace(b"0 -1 0", b"0 -1 <!-- a note --> 0"),
        DARK_SQUARE_XML.replace(b"HAAR", b'\n "HAAR"').replace(b"<tilted>0</tilted>", b""),
    ],
)
def test_files_are_read_as_people_save_them(saved):
    assert is_cascade_xml(saved)
    assert cascade_xml(read_cascade(saved).stages) == cascade_xml(read_cascade(DARK_SQUARE_XML).stages)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"5 5 10 10", b"15 5 10 10", "outside the 20×20 window"),
        (b"5 5 10 10", b"-1 5 10 10", "outside the 20×20 window"),
        (b"5 5 10 10", b"2147483647 5 10 10", "outside the 20×20 window"),
        (b"<tilted>0", b"<tilted>1", "outside the 20×20 window"),
        (b"5 5 10 10", b"5 5 10.5 10", "whole number"),
        pytest.param(b"0 -1 0 -1.4", b"0 -1 0 0 " * 60_000, "limit of 50,000 nodes", id="huge"),
        (b"HAAR", b"HOG", "type HOG"),
        (b"0 -1 0", b"0 -1 7", "feature 7"),
        (b"0 -1 0", b"0 -2 0", "leaf"),
        (b"0 -1 0", b"1 -1 0", "later node"),
        (b"-1.4", b"nan", "not finite"),
        (b"-1.4", b"1e300", "not finite"),
        (b"-1.4", b"-1,4", "in place of numbers"),
        (b"<width>20", b"<width>2000", "width is 2000"),
        (b"</opencv_storage>", b"", "cut short"),
        (b"stages>", b"params>", "cascade.xml"),
        (b"<opencv_storage>", b"<!DOCTYPE html><html>", "web page"),
        (b"<opencv_storage>", b'<!DOCTYPE x [<!ENTITY e "20">]><opencv_storage>&e;', "damaged"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_cascade(DARK_SQUARE_XML.replace(old, new))


@settings(max_examples=150)
@given(
    st.sampled_from([OLD_XML, DARK_SQUARE_XML, cascade_xml(random_stages("lbp", 2, trees_per_stage=(1,)))]),
    st.integers(0, 1000),
    st.sampled_from([b"", b"0", b"1", b"-1", b"3", b"255", b"1e9", b"-3e38", b"inf", b"1 1", b"x"]),
)
def test_any_changed_number_gives_a_refusal_or_a_model_that_runs(xml, which, replacement):
    numbers = list(re.finditer(rb"-?\d[\d.e+-]*", xml))
    start, end = numbers[which % len(numbers)].span()
    with contextlib.suppress(InputError):
        found = read_cascade(xml[:start] + replacement + xml[end:]).find(texture(40, 40), DetectOptions())
        assert np.isfinite(found.scores).all()
