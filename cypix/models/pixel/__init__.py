"""`PixelClassifier`, which gives each pixel a class."""
