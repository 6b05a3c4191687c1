"""`PixelClassifier`, which is in `classifier`.

Fitting: `examples` checks and counts the labelled images (`labels`, `census`), and takes a `sample`
or running `sums` from them. `fitting` then trains the given classifier, or the default `network`
(`training`, `lighting`, `descent`) with the choices of `defaults`, `spacing` and `trials`, and
tests it on the folds of `holdout`.

Prediction: for each tile, `prediction` asks one of `rules` for probabilities and applies the
`smoothing`. `scoring` compares the answers with true labels.
"""
