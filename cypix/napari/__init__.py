"""The napari plug-in. napari finds its parts through `napari.yaml`.

`segmentation` and `maps` are the two widgets, and `samples` is the sample data. Both widgets are a
`_panel`, which reads image layers as a `_source` and runs one of `_jobs` at a time in the
`_background`. Jobs call only the public API and touch no layer; `_results` shows what they yield.
"""
