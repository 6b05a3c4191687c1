"""A web service that loads a model once and segments posted images.

    pip install ".[cli]" flask gunicorn    # in a clone of cypix
    gunicorn --preload --workers 2 --chdir examples "service:create_app('/path/to/model.cypix')"
    curl --data-binary @surface.png http://127.0.0.1:8000/segment -o labels.png

The model is a `PixelClassifier` whose labels are uint8 or uint16.
"""

import io

import numpy as np
from flask import Flask, Response, abort, request
from PIL import Image, ImageSequence

import cypix
from cypix.io import read_image

MAX_BYTES = 64_000_000
MAX_PIXELS = 25_000_000


def create_app(model_path: str) -> Flask:
    model = cypix.load(model_path)  # before the fork, so that the workers share it
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BYTES

    @app.post("/segment")
    def segment() -> Response:
        body = request.get_data()
        try:
            if count_pixels(body) > MAX_PIXELS:
                abort(413)
            labels = model.predict(read_image(body))
        except ValueError as error:
            return Response(f"{error}\n", 400, mimetype="text/plain")
        png = io.BytesIO()
        # Invalid pixels hold a value that is no class.
        gaps = {"transparency": int(labels.fill_value)} if np.ma.is_masked(labels) else {}
        Image.fromarray(np.ma.filled(labels)).save(png, "PNG", **gaps)
        return Response(png.getvalue(), mimetype="image/png")

    return app


def count_pixels(body: bytes) -> int:
    """The size that a PNG, JPEG or TIFF states, so that a huge one is refused before decoding."""
    try:
        picture = Image.open(io.BytesIO(body), formats=["PNG", "JPEG", "TIFF"])
        if picture.format == "TIFF":  # its pages may differ in size
            return sum(page.width * page.height for page in ImageSequence.Iterator(picture))
        return picture.width * picture.height * getattr(picture, "n_frames", 1)
    except Exception as error:  # decoders raise errors of every kind on a damaged file
        raise ValueError(f"the body is no sound PNG, JPEG or TIFF: {error}") from error
