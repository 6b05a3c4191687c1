"""What the classifiers on tables share."""

from typing import Any, ClassVar, Self

import numpy as np

from cypix._core.types import Array
from cypix._saving.checks import expect, stored_number
from cypix._saving.saved import Saved
from cypix.classifiers._table import check_labels, check_table


class Classifier(Saved):
    """A scikit-learn classifier. A subclass gives `fit` and `predict`."""

    classes_: Array
    n_features_in_: int

    _saved: ClassVar[tuple[str, ...]] = ("classes", "n_features_in", "feature_names_in")
    _optional = ("feature_names_in",)

    def predict(self, X: Any) -> Array:
        """The class of each row of `X`."""
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are classified right.

        Args:
            X: A table of shape (rows, columns), with the columns that `fit` had.
            y: The true class of each row. One that `fit` never saw counts as an error.
            sample_weight: How much each row counts; by default all count alike.
        """
        predicted = self.predict(X)
        right = predicted == check_labels(y, len(predicted))
        if sample_weight is None:
            return float(right.mean())
        weights = check_table(np.reshape(sample_weight, (-1, 1)))[:, 0].astype(np.float64)
        if len(weights) != len(right) or weights.min() < 0 or not weights.any():
            raise ValueError("sample_weight must be a number for each row: none below 0, not all 0")
        return float(np.average(right, weights=weights))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        tags.target_tags.required = True
        return tags

    def _note_column_names(self, X: Any) -> Self:
        """Remember a data frame's names, so that one in another order is refused later."""
        vars(self).pop("feature_names_in_", None)
        if names := _column_names(X):
            self.feature_names_in_ = np.array(names, object)
        return self

    def _check_queries(self, X: Any) -> Array:
        self._check_fitted()
        table = check_table(X)
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        for given, fitted in zip(
            _column_names(X), getattr(self, "feature_names_in_", ()), strict=False
        ):
            if given != fitted:
                raise ValueError(f"X has the column {given!r} where fit had {fitted!r}: reorder it")
        return table

    def _check_state(self) -> None:
        """Raise ValueError unless what `fit` learned, perhaps read from a file, is consistent."""
        stored_number(self, "n_features_in_", int, 1, 2**62)
        classes: Any = getattr(self, "classes_", None)
        is_labels = isinstance(classes, np.ndarray) and classes.dtype.kind in "biufUS"
        expect(self, "classes_", is_labels and classes.ndim == 1 and classes.size > 0)
        expect(self, "classes_", (classes[:-1] < classes[1:]).all())
        if hasattr(self, "feature_names_in_"):
            shape = np.shape(self.feature_names_in_)
            expect(self, "feature_names_in_", shape == (self.n_features_in_,))


def _column_names(X: Any) -> list[str]:
    names = list(getattr(X, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []
