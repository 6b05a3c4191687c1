import io
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cypix

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


@pytest.fixture
def post(tmp_path, photo):
    cypix.PixelClassifier(cypix.features.Neighbors(3)).fit(photo, photo // 128).save(
        tmp_path / "m.cypix"
    )
    service = runpy.run_path(str(Path(__file__).parents[2] / "examples/service.py"))
    client = service["create_app"](tmp_path / "m.cypix").test_client()
    return lambda body: client.post("/segment", data=body)


def encoded(pixels, kind, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
def test_a_damaged_picture_is_the_callers_fault(post, photo, kind):
    body = encoded(photo[:20, :20], kind)
    assert (post(body).status_code, post(body[: len(body) // 2]).status_code) == (200, 400)
    for at in range(0, 120, 5):
        assert post(body[:at] + b"\x07" + body[at + 1 :]).status_code in (200, 400, 413)


def test_invalid_pixels_are_no_class(post):
    answer = post(encoded(np.uint8([[9, 200, 200]]), "PNG", transparency=9))
    labels = Image.open(io.BytesIO(answer.data))
    assert labels.getpixel((0, 0)) == labels.info["transparency"] == 255
