import json
import tracemalloc

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import rasterio.warp
import shapely
from rasters import write_geotiff

import cypix
from cypix.io import open_image, open_labels, overlay, read_labels
from cypix.io._label_uses import open_examples, open_regions

UTM, GRID = "EPSG:32633", rasterio.Affine(10, 1, 5e5, 2, -10, 4e6)
# In columns and rows. The pond comes before the wood that it lies in.
SHAPES = [shapely.box(3, 3, 5, 5), shapely.box(1, 2, 9, 8), shapely.Point(12.5, 1.5)]
FIELDS = {"kind": ["pond", "forêt", "well"], "code": [7, 0, -2], "depth": [0.5, 1, 2]}
KINDS = np.ma.masked_all((10, 16), int)
KINDS[2:8, 1:9], KINDS[3:5, 3:5], KINDS[1, 12] = 1, 2, 3


@pytest.fixture
def scene(tmp_path):
    return write_geotiff(tmp_path / "scene.tif", np.zeros((10, 16), "u1"), crs=UTM, transform=GRID)


def save(path, shapes=SHAPES, fields=FIELDS, crs=UTM, **options):
    def on_map(points):
        x, y = np.reshape(GRID, (3, 3))[:2] @ np.c_[points, np.ones(len(points))].T
        return np.transpose(rasterio.warp.transform(UTM, crs, x, y))

    binary = shapely.to_wkb(shapely.transform(shapes, on_map))
    columns = [
        np.array(values, object if name == "kind" else None) for name, values in fields.items()
    ]
    pyogrio.raw.write(
        str(path), binary, columns, list(fields), crs=crs, geometry_type="Unknown", **options
    )
    return path


def geojson(path, shapes, labels, **members):
    features = [
        {"type": "Feature", "geometry": shape and shape.__geo_interface__, "properties": {"a": a}}
        for shape, a in zip(shapes, labels, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
    return path


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "shp"])
def test_shapes_are_reprojected_and_keep_their_names(tmp_path, scene, suffix, crs, tile_bytes):
    tile_bytes(1_000)
    shapes = [*SHAPES[:2], SHAPES[2].buffer(0.3)] if suffix == "shp" else SHAPES
    path = save(tmp_path / f"a.{suffix}", shapes, crs=crs)
    labels = read_labels(path, like=scene, field="kind", workers=2)
    assert labels.tolist() == KINDS.tolist()
    assert labels.class_names == {1: "forêt", 2: "pond", 3: "well"}
    codes = read_labels(path, like=scene, field="code")
    assert codes.tolist() == np.ma.choose(KINDS - 1, [0, 7, -2], mode="clip").tolist()


def test_the_landsat_polygons_are_their_makers_raster(data):
    folder = data / "samples/landsat"
    labels = read_labels(folder / "training.shp", like=folder / "scene.tif", field="id")
    assert labels.tolist() == read_labels(folder / "training.tif").tolist()


def test_regions_keep_names_and_zero(tmp_path, scene):
    path, image = save(tmp_path / "a.gpkg"), open_image(scene)
    labels = read_labels(path, like=image, field="code")
    assert cypix.measure(image, cypix.features.GLCM(), labels=labels)["label"].tolist() == [
        -2,
        0,
        7,
    ]
    named = open_regions([path], [scene], field="kind", unlabeled="pond")(image)
    assert named.keys == [{"label": 1, "name": "forêt"}, {"label": 3, "name": "well"}]
    assert np.bincount(named.numbers.ravel()).tolist() == [115, 44, 1]
    assert open_regions([path], [scene])(image).numbers[3, 3] == 1


def test_a_name_is_one_class_in_all_files(tmp_path, scene):
    one, other = (
        save(tmp_path / "a.gpkg"),
        save(tmp_path / "b.gpkg", SHAPES[2:], {"kind": ["well"]}),
    )
    assert read_labels([one, other], like=scene, field="kind")[1].compressed().tolist() == [3]


@pytest.mark.parametrize("down", [1, -1])
def test_shapes_on_a_plain_picture_are_in_pixels(tmp_path, down):
    np.save(tmp_path / "a.npy", np.zeros((10, 16)))
    shapes = [*shapely.transform(SHAPES, lambda xy: xy * (1, down)), None, shapely.box(0, 0, 9, 0)]
    path = geojson(tmp_path / "a.json", shapes, [{"name": "b"}, "a ", "c", "a", None])
    assert read_labels(path, like=tmp_path / "a.npy").tolist() == KINDS.tolist()


def test_shapes_beyond_the_projections_reach_are_passed_over(tmp_path, scene):
    here = shapely.Point(
        np.ravel(rasterio.warp.transform(UTM, "EPSG:4326", [500_005], [3_999_995]))
    )
    path = geojson(tmp_path / "a.geojson", [here, shapely.Point(105, 0)], [1, 2])
    assert read_labels(path, like=scene).compressed().tolist() == [1]


def test_what_is_unclear_is_refused(tmp_path, scene):
    path = save(tmp_path / "a.gpkg")
    far = save(tmp_path / "far.gpkg", [shapely.box(50, 50, 60, 60)], {"code": [1]})
    np.save(tmp_path / "plain.npy", np.zeros((10, 16)))
    for file, options, message in [
        (path, {}, "--field .* kind, code, depth"),
        (path, {"field": "Kind"}, "no field 'Kind'"),
        (path, {"field": "depth"}, "fractions"),
        (path, {"field": "kind", "like": None}, "like="),
        (path, {"field": "kind", "like": tmp_path / "plain.npy"}, "no map grid"),
        (far, {}, "lies elsewhere"),
        (scene, {"field": "kind"}, "is for shapes"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_labels(file, **{"like": scene, **options})
    save(path, SHAPES[2:], {"code": [4]}, layer="wells")
    with pytest.raises(ValueError, match="a, wells: choose one with --layer"):
        read_labels(path, like=scene)
    assert read_labels(path, like=scene, layer="wells").compressed().tolist() == [4]


def test_a_shapefile_cut_short_is_refused(tmp_path, scene):
    path = save(tmp_path / "a.shp", SHAPES[:2], {"code": [1, 2]})
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="cut short"):
        read_labels(path, like=scene)


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg"])
def test_an_exclamation_mark_in_a_path_is_no_archive(tmp_path, scene, name):
    (folder := tmp_path / "plain").mkdir()
    save(folder / name, SHAPES[:2], {"code": [2, 1]}, crs="EPSG:4326")
    assert read_labels(folder.rename(tmp_path / "new!") / name, like=scene).count() == 48


def test_links_are_not_followed(tmp_path, scene):
    target = save(tmp_path / "real.gpkg")
    link = f"<OGRVRTLayer name='real'><SrcDataSource>{target}</SrcDataSource></OGRVRTLayer>"
    for name in ("a.gpkg", "a.shp", "a.geojson"):
        (tmp_path / name).write_text(f"<OGRVRTDataSource>{link}</OGRVRTDataSource>")
        with pytest.raises(ValueError, match=f"{name}: (it is no|the file is damaged)"):
            read_labels(tmp_path / name, like=scene, field="kind")
    crs = {"type": "link", "properties": {"href": (tmp_path / "a.prj").as_uri()}}
    with pytest.raises(ValueError, match="links are not followed"):
        read_labels(geojson(tmp_path / "b.json", SHAPES, [1, 2, 3], crs=crs), like=scene)


def test_shapes_over_a_large_scene_are_never_held_as_pixels(tmp_path):
    profile = {"crs": UTM, "transform": GRID, "tiled": True, "sparse_ok": True, "dtype": "uint8"}
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", 12_000, 12_000, 1, **profile).close()
    path, image = save(tmp_path / "a.gpkg"), open_image(tmp_path / "a.tif")
    assert open_labels(path, like=image, field="kind")[:10, :16].tolist() == KINDS.tolist()
    tracemalloc.start()
    _, classes = open_examples([path], [image], field="kind")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (classes.pixels, peak < 12_000**2 / 4) == ({1: 44, 2: 4, 3: 1}, True)


def test_an_overlay_tints_or_outlines_only_the_labels(tmp_path, scene):
    image = np.random.default_rng(0).random((10, 16, 3))
    for outlines in (False, True):
        bare = np.asarray(overlay(image, np.zeros((10, 16)), outlines=outlines))
        drawn = np.asarray(overlay(np.moveaxis(image, -1, 0), KINDS > 0, outlines=outlines))
        expected = ~KINDS.mask
        expected[3:7, 2:8] = not outlines
        np.testing.assert_array_equal((drawn != bare).any(-1), expected)
    assert overlay(image, KINDS, numbered=True) != overlay(image, KINDS)
    labels = read_labels(save(tmp_path / "a.gpkg"), like=scene, field="kind")
    assert overlay(scene, labels).width > overlay(scene, labels, legend=False).width == 16
    with pytest.raises(ValueError, match="give it the image's"):
        overlay(image, KINDS[:5])
