"""`TextureClassifier`, which gives each image a class."""
