"""The accuracy report against scikit-learn's metrics, and the dealing of groups into folds."""

import numpy as np
import pytest
from sklearn import metrics

from cypix.models.evaluation import MAX_CLASSES, NEVER_HELD_OUT, Report, assign_folds


def test_figures_equal_scikit_learns():
    random = np.random.default_rng(0)
    truth = random.choice([1, 2, 5, 9], 500)
    predicted = np.where(random.random(500) < 0.6, truth, random.choice([1, 2, 7], 500))
    predicted[predicted == 9] = 5
    report = Report.compare(truth, predicted, [1, 2, 5, 7])
    assert report.classes.tolist() == [1, 2, 5, 7, 9]
    assert (report.unknown.tolist(), report.untested.tolist()) == ([9], [7])
    assert np.array_equal(report.confusion, metrics.confusion_matrix(truth, predicted))
    options = {"average": None, "zero_division": np.nan}
    for ours, theirs in (
        (report.precision, metrics.precision_score(truth, predicted, **options)),
        (report.recall, metrics.recall_score(truth, predicted, **options)),
        (report.iou, metrics.jaccard_score(truth, predicted, average=None)),
        (report.accuracy, metrics.accuracy_score(truth, predicted)),
        (report.kappa, metrics.cohen_kappa_score(truth, predicted)),
    ):
        np.testing.assert_allclose(ours, theirs)


def test_parts_add_up_to_the_whole():
    truth, predicted = np.array([1, 4, 1, 2, 3, 3]), np.array([1, 2, 2, 2, 1, 2])
    parts = [
        Report.compare(truth[at], predicted[at], [1, 2]) for at in np.split(np.arange(6), [0, 3])
    ]
    assert Report.total(parts).rows() == Report.compare(truth, predicted, [1, 2]).rows()


def test_kappa_of_billions_of_pixels():
    classes = np.array([1, 2])
    assert Report(classes, np.array([[3, 1], [1, 3]]) * 10**10, classes).kappa == 0.5


def test_a_class_that_was_not_held_out_has_no_figures():
    report = Report.compare([1, 1, 2], [1, 3, 2], [1, 2, 3], held_out=True)
    assert np.isnan([report.precision[2], report.recall[2], report.iou[2]]).all()
    assert "untested" in str(report).splitlines()[3]
    assert report.mean_iou == 0.75
    assert "Nothing could be tested" in str(Report.compare([], [], ["a", "b"], held_out=True))


def test_names_reach_the_table_as_text():
    report = Report.compare([1, 2], [1, 1], [1, 2]).with_names({1: "wet\x1b[2J\n"})
    assert "wet\\x1b[2J\\n" in str(report)
    assert [row["name"] for row in report.rows()] == ["wet\x1b[2J\n", "2", "overall"]
    twins = report.with_names({1: "crop", 2: "crop"}).rows()[1]
    assert (twins["predicted crop (1)"], twins["predicted crop (2)"]) == (1, 0)


def test_labels_that_are_no_classes_are_refused():
    with pytest.raises(ValueError, match="not of the kind"):
        Report.compare(["1"], [1], [1, 2])
    with pytest.raises(ValueError, match="must be classes"):
        Report.compare(np.arange(MAX_CLASSES + 1), np.ones(MAX_CLASSES + 1), [1, 2])


def test_every_fold_leaves_each_class_something_to_train_on():
    classes = np.array([0, 1, 1, 2, 2, 2, 2, 2, 2])
    folds = assign_folds(classes, np.array([9, 1, 900, 5, 1, 1, 1, 1, 1]), folds=2)
    assert folds[0] == NEVER_HELD_OUT
    assert folds[1] != folds[2]
    assert set(folds[4:]) == {1 - folds[3]}
