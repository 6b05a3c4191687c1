import pickle

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from rasters import assert_same, write_geotiff
from scipy import ndimage
from skimage.data import gravel
from skimage.segmentation import felzenszwalb

from cypix.io import open_image, open_labels, read_labels, write_image
from cypix.io._label_uses import open_examples, open_regions

NUMBERS = np.array([[0, 0, 1, 1], [2, 2, 2, 0]], np.uint8)
COLOURS = np.array([[0, 0, 0], [0, 0, 255], [255, 0, 0]], np.uint8)


def labels_of(*paths):
    """The labels, and their classes when each file serves as its own image."""
    found = [image[:, :] for image in open_labels(paths)]
    blank = [path.with_name(f"blank{i}.npy") for i, path in enumerate(paths)]
    images = [image_of(path, each.shape) for path, each in zip(blank, found, strict=True)]
    return found, open_examples(paths, images, unlabeled=None)[1]


def image_of(path, shape):
    np.save(path, np.zeros(shape))
    return open_image(path)


def with_palette(path, indices, palette, **options):
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    picture.save(path, **options)
    return path


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
def test_palette_indices_are_the_classes(tmp_path, suffix):
    (found,), classes = labels_of(with_palette(tmp_path / f"a.{suffix}", NUMBERS, COLOURS[::-1]))
    assert_same(found, NUMBERS)
    assert classes.pixels == {0: 3, 1: 2, 2: 3}
    assert (classes.find("red"), classes.find("#000"), classes.find("7")) == (0, 2, None)


def test_a_colour_is_one_class_in_all_files(tmp_path):
    Image.fromarray(COLOURS[NUMBERS]).save(painted := tmp_path / "a.png")
    plain = with_palette(tmp_path / "b.png", NUMBERS, COLOURS)
    turned = with_palette(tmp_path / "c.png", 2 - NUMBERS, COLOURS[::-1])
    for paths in ([painted], [painted, turned], [plain, turned]):
        found, classes = labels_of(*paths)
        for each in found:
            assert_same(each, NUMBERS)
        assert classes.colours == {0: 0x000000, 1: 0x0000FF, 2: 0xFF0000}


def test_transparency_is_blank(tmp_path):
    alpha = np.array([0, 90, 255], np.uint8)[NUMBERS]
    Image.fromarray(np.dstack([COLOURS[NUMBERS], alpha])).save(tmp_path / "a.png")
    with_palette(tmp_path / "b.png", NUMBERS, COLOURS, transparency=0)
    for name in ("a.png", "b.png"):
        (found,), classes = labels_of(tmp_path / name)
        assert_same(found, np.ma.masked_equal(NUMBERS, 0))
        assert read_labels(tmp_path / name).blanks_masked
        assert classes.pixels == {1: 2, 2: 3}


def test_black_as_nodata_spares_pure_colours(tmp_path):
    path = write_geotiff(tmp_path / "a.tif", np.moveaxis(COLOURS[NUMBERS], -1, 0), nodata=0)
    assert_same(labels_of(path)[0][0], np.ma.masked_equal(NUMBERS, 0))


def test_numbers_keep_their_values(tmp_path):
    Image.fromarray(NUMBERS * 7).convert("RGB").save(tmp_path / "a.png")
    assert_same(labels_of(tmp_path / "a.png")[0][0], NUMBERS * 7)
    np.save(tmp_path / "a.npy", [[-3, np.nan, 700]])
    expected = np.ma.masked_equal(np.array([[-3, 0, 700]], np.int16), 0)
    assert_same(labels_of(tmp_path / "a.npy")[0][0], expected)


def test_16_bit_colour_merges_no_classes(tmp_path):
    def saved(rgb):
        (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(rgb))
        return tmp_path / "a.png"

    numbers = NUMBERS + np.uint16(1000)
    assert_same(labels_of(saved(np.dstack([numbers] * 3)))[0][0], numbers)
    (found,), classes = labels_of(saved(COLOURS[NUMBERS] * np.uint16(257)))
    assert_same(found, NUMBERS)
    assert classes.colours == {0: 0x000000, 1: 0x0000FF, 2: 0xFF0000}
    assert labels_of(saved(np.uint16([[0, 65535]])))[1].find("white") == 65535
    with pytest.raises(ValueError, match="alike in 8 bits"):
        labels_of(saved(COLOURS[NUMBERS].astype(np.uint16)))


def test_a_layer_with_no_strokes_has_no_classes(tmp_path):
    Image.new("RGBA", (4, 2)).save(tmp_path / "a.png")
    assert labels_of(tmp_path / "a.png")[1].pixels == {}


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_jpeg_is_refused(tmp_path, suffix):
    Image.fromarray(NUMBERS * 100).save(tmp_path / f"a.{suffix}", compression="jpeg")
    with pytest.raises(ValueError, match="JPEG blurs"):
        labels_of(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize(
    ("array", "message"), [([[0.5, 1]], "whole numbers"), (np.zeros((9, 9, 2)), "2 bands")]
)
def test_what_is_no_label_image(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=f"a.npy: .*{message}"):
        labels_of(tmp_path / "a.npy")


def test_names_and_colours_survive_files_slices_and_pickles(tmp_path):
    names, colours = {0: "sea", 1: "forêt", 2: "=ice"}, {0: 0x0000FF, 1: 0x00FF00, 2: 0xFFFFFF}
    labels = np.ma.array(NUMBERS, mask=np.eye(2, 4))
    for name in ("a.png", "a.tif", "a.nii.gz", "a.nrrd"):
        write_image(tmp_path / name, labels, class_names=names, class_colours=colours)
        found = pickle.loads(pickle.dumps(read_labels(tmp_path / name)[..., :].copy()))
        assert found.reshape(2, 4).tolist() == labels.tolist()
        assert (found.class_names, found.blanks_masked) == (names, True)
        assert (found + 1).class_names == (found == 1).class_names == {}
        assert found.class_colours == (colours if name in ("a.png", "a.tif") else {})


def test_saved_strokes_do_not_claim_that_zero_is_a_class(tmp_path):
    write_image(tmp_path / "a.png", NUMBERS)
    assert not read_labels(tmp_path / "a.png").blanks_masked


@pytest.mark.parametrize("unlabeled", ["0, 2", [0, 2], np.array([0, 2]), ["black", "2"]])
def test_several_values_may_be_blank(tmp_path, unlabeled):
    np.save(tmp_path / "a.npy", NUMBERS)
    assert read_labels(tmp_path / "a.npy", unlabeled=unlabeled).compressed().tolist() == [1, 1]


@pytest.mark.parametrize("blank", [0, -1, 255, 65535])
def test_a_likely_blank_is_asked_about(tmp_path, blank):
    np.save(tmp_path / "a.npy", np.where(NUMBERS, NUMBERS.astype(int), blank))
    with pytest.raises(ValueError, match=f"--unlabeled {blank} if"):
        open_examples([tmp_path / "a.npy"], [image_of(tmp_path / "i.npy", (2, 4))])


def test_counts_leave_out_invalid_pixels(tmp_path):
    np.save(tmp_path / "a.npy", NUMBERS)
    np.save(tmp_path / "i.npy", [[0, 0, np.nan, 0], [np.inf, np.nan, 0, 0]])
    _, classes = open_examples([tmp_path / "a.npy"], [open_image(tmp_path / "i.npy")], unlabeled=0)
    assert classes.pixels == {0: 3, 1: 1, 2: 1}


def test_labels_shown_inverted_keep_their_values(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", NUMBERS, photometric="miniswhite")
    assert read_labels(tmp_path / "a.tif").tolist() == NUMBERS.tolist()


def discs():
    rows, columns = np.indices((64, 96))
    return sum(k * (np.hypot(rows - 30, columns - 32 * k) < 12) for k in (1, 2))


@pytest.mark.parametrize("colours", [[0, 255, 255], [255, 0, 100], COLOURS, COLOURS[::-1]])
@pytest.mark.parametrize("soften", ["blur", "wide blur", "resize", "palette"])
def test_soft_edges_are_refused(tmp_path, colours, soften):
    hard = Image.fromarray(np.uint8(colours)[discs()])
    if soften == "resize":
        soft = hard.resize((48, 32), Image.Resampling.BILINEAR)
    else:
        sigma = 3 if soften == "wide blur" else 0.7
        soft = Image.fromarray(ndimage.gaussian_filter(np.asarray(hard), sigma, axes=(0, 1)))
    hard.save(tmp_path / "hard.png")
    (soft.quantize(32) if soften == "palette" else soft).save(tmp_path / "soft.png")
    assert len(np.unique(read_labels(tmp_path / "hard.png"))) <= 3
    with pytest.raises(ValueError, match=r"soft\.png: its edges are soft"):
        read_labels(tmp_path / "soft.png")


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(900).reshape(30, 30),
        np.random.default_rng(0).integers(0, 6, (40, 40)),
        np.kron(np.random.default_rng(0).permutation(100).reshape(10, 10), np.ones((2, 2), int)),
        np.pad(np.diag(np.arange(40) * 5), 9),
        ndimage.distance_transform_cdt(discs() > 0),
    ],
    ids=["a label a pixel", "noise", "tiny cells", "points", "rings"],
)
def test_small_and_thin_regions_are_not_soft(tmp_path, labels):
    np.save(tmp_path / "a.npy", labels)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.npy"), labels)


def test_one_mask_for_each_class_is_refused_but_a_second_opinion_is_not(tmp_path):
    image = image_of(tmp_path / "i.npy", (64, 96))
    masks = {"a": discs() == 1, "b": discs() == 2, "c": np.roll(discs() == 1, 2)}
    a, b, c = (tmp_path / f"{name}.png" for name in masks)
    for path, mask in zip((a, b, c), masks.values(), strict=True):
        Image.fromarray(mask * np.uint8(255)).save(path)
    assert list(open_examples([a, c], [image] * 2)[1].pixels) == [0, 255]
    with pytest.raises(ValueError, match="one mask for each class"):
        open_examples([a, b], [image] * 2)
    with pytest.raises(ValueError, match="merge them"):
        open_regions([a, b], [image.path] * 2)


def on_grid(path, values, row=0, column=0, pixel=10, crs="EPSG:32633"):
    transform = rasterio.Affine(pixel, 0, 5e5 + 10 * column, 0, -pixel, 4e6 - 10 * row)
    return write_geotiff(path, values, transform=transform, crs=crs)


@pytest.mark.parametrize(("row", "column"), [(1, 2), (-1, -3), (4, 6), (0, 0)])
def test_labels_may_cover_part_of_the_grid(tmp_path, row, column):
    image = on_grid(tmp_path / "i.tif", np.zeros((5, 8), "u1"))
    path = on_grid(tmp_path / "a.tif", NUMBERS, row, column)
    expected = np.ma.masked_all((25, 28), int)
    expected[10 + row : 12 + row, 10 + column : 14 + column] = NUMBERS
    assert read_labels(path, like=image).tolist() == expected[10:15, 10:18].tolist()
    assert open_labels(path, like=image)[2:, 3:].tolist() == expected[12:15, 13:18].tolist()


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ({"row": 0.5}, "on this grid"),
        ({"pixel": 20}, "on this grid"),
        ({"crs": "EPSG:32634"}, "another CRS"),
        ({"row": 5}, "lies elsewhere"),
    ],
)
def test_labels_off_the_grid_are_refused(tmp_path, place, message):
    image = on_grid(tmp_path / "i.tif", np.zeros((5, 8), "u1"))
    with pytest.raises(ValueError, match=message):
        read_labels(on_grid(tmp_path / "a.tif", NUMBERS, **place), like=image)


def test_one_label_file_is_placed_anew_on_another_grid(tmp_path):
    paths = [on_grid(tmp_path / f"{i}.tif", NUMBERS, row=i // 2) for i in range(3)]
    regions_of = open_regions([on_grid(tmp_path / "a.tif", NUMBERS * 9)], paths)
    first, second, moved = (regions_of(open_image(path)) for path in paths)
    assert first is second
    assert first.numbers.tolist() == NUMBERS.tolist()
    assert (moved.keys, moved.numbers.tolist()) == ([{"label": 18}], [[1, 1, 1, 0], [0] * 4])


def folders(tmp_path, images, masks):
    for folder, names in ("images", images), ("masks", masks):
        for value, name in enumerate(names):
            (path := tmp_path / folder / name).parent.mkdir(exist_ok=True, parents=True)
            Image.fromarray(np.full((2, 2), value, "u1")).save(path)
    return tmp_path / "images", tmp_path / "masks"


def test_masks_are_paired_by_name(tmp_path):
    images, masks = folders(
        tmp_path,
        ["1.jpg", "10.tif", "img_2.png", "x/a.png", "y/a.png"],
        ["y/a.png", "x/a.tif", "spare.png", "mask_2.png", "10_mask.png", "1.png"],
    )
    assert [each[0, 0] for each in read_labels(masks, like=images)] == [5, 4, 3, 1, 0]
    assert read_labels(masks, like=images / "10.tif")[0, 0] == 4
    regions_of = open_regions([masks], [images / "1.jpg"])
    assert regions_of(open_image(images / "1.jpg")).keys == [{"label": 5}]


@pytest.mark.parametrize(
    ("images", "masks", "message"),
    [
        (["a.png", "b.png"], ["a.png", "c.png"], r"b\.png: .* no mask"),
        (["a.png"], ["a.png", "a.tif"], "remove one"),
        (["x/a.png", "y/a.png"], ["a.png"], "matches both"),
    ],
)
def test_an_unclear_pairing_is_refused(tmp_path, images, masks, message):
    images, masks = folders(tmp_path, images, masks)
    with pytest.raises(ValueError, match=message):
        read_labels(masks, like=images)


def test_the_slivers_of_an_oversegmentation_are_not_soft(tmp_path):
    labels = felzenszwalb(gravel()[:64, :64], 10, 0.3, 2).astype(np.int32)
    np.save(tmp_path / "a.npy", labels)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.npy"), labels)
