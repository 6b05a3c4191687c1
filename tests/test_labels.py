"""The check of labels that models, tables and label files share."""

import numpy as np
import pytest

from cypix._core.labels import class_values, count_labels, likely_blanks


@pytest.mark.parametrize(
    ("values", "blanks"),
    [
        ([0, 255], []),
        ([1, 2, 3], []),
        ([0, 1, 2], [0]),
        ([-1, 0, 1], [-1, 0]),
        ([-9999.0, 1.0, 2.0], [-9999]),
        ([1, 2, 255], [255]),
        ([1, 300, 65535], [65535]),
        ([85, 170, 255], []),
        ([0, 128, 255], [0]),
    ],
)
def test_likely_blanks(values, blanks):
    assert likely_blanks(values) == blanks


def test_a_likely_blank_is_asked_about_and_suggested():
    with pytest.raises(ValueError, match=r"unlabeled=255 or unlabeled=0 or unlabeled=\[255, 0\]"):
        class_values([0, 1, 2, 255], ...)


@pytest.mark.parametrize("unlabeled", [[0, 255], (255, 0), {0, 255}, np.uint8([0, 255])])
def test_several_values_may_be_unlabelled(unlabeled):
    assert class_values([2, 255, 0, 1], unlabeled) == [1, 2]


def test_unlabeled_must_be_numbers():
    with pytest.raises(TypeError, match="unlabeled must be"):
        class_values([1, 2], "0")


def test_labels_are_counted_and_must_be_whole():
    assert count_labels(np.array([[3, 3, 1], [3, 1, 1], [1, 7, 7]])) == {1: 4, 3: 3, 7: 2}
    with pytest.raises(ValueError, match="whole numbers"):
        count_labels(np.array([1, 1.5]))
