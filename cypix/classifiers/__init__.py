"""Classifiers of the rows of a table, with scikit-learn's conventions. They know no images.

`_classifier` is their base, and `_table` checks their input. `linear` fits the rules of
`_discriminants` from the running sums of `_moments`. `neighbors` and `extended` count `_votes`
among the rows that `_index` finds in the k-d tree of `_tree`; `_indexed` saves and loads those
rows. `_kernel_ridge`, the default of `TextureClassifier`, measures distance in a `_feature_space`.
"""
