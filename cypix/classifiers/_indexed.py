"""What the classifiers that search their training rows share."""

from collections.abc import Mapping
from typing import Any

from cypix._saving.checks import expect
from cypix.classifiers._classifier import Classifier
from cypix.classifiers._index import NeighborIndex
from cypix.classifiers._table import check_table


class IndexedClassifier(Classifier):
    """A file holds the training rows in their own order, and loading builds the index again."""

    index_: NeighborIndex

    def _fields(self) -> dict[str, Any]:
        rows, labels = self.index_.training_rows()
        return super()._fields() | {"metric": self.index_.metric, "rows": rows, "labels": labels}

    def _restore(self, fields: Mapping[str, Any]) -> None:
        others = dict(fields)
        metric, rows, labels = map(others.pop, ("metric", "rows", "labels"))
        expect(self, "labels", labels.dtype == "int64" and labels.shape == rows.shape[:1])
        self.index_ = NeighborIndex(metric).fit(check_table(rows), labels)
        super()._restore(others)

    def _check_state(self) -> None:
        super()._check_state()
        labels = self.index_.labels_
        expect(self, "n_features_in_", self.index_.points_.shape[1] == self.n_features_in_)
        expect(self, "classes_", labels.min() == 0 and labels.max() == len(self.classes_) - 1)
