"""`TextureClassifier`, which gives each image a class.

`classifier` is the public class. Without given features, `descriptor` turns an image into a row:
`lighting` cleans each band, and binary patterns and the local `shapes` describe it. `training`
chooses by cross-validation what else the row holds, and fits the classifier on the images and on
the altered copies that `augmentation` makes. The `gallery` keeps the training images' rows, for
`most_similar` and `novelty`.
"""
