import base64
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import tifffile

import featstore
from featstore.analysis.intervals import Rate
from featstore.errors import FeatstoreError
from featstore.report.pictures import thumbnail, whole_images
from featstore.report.rates import against_chance
from featstore.report.single import write_report


def section(path, name):
    return re.search(f'<section id="{name}".*?</section>', path.read_text(), re.DOTALL)[0]


def vector_store(folder, labels):
    matrix = np.random.default_rng(0).normal(size=(len(labels), 2919))
    matrix[:, 7] = [100 * len(label or "") for label in labels]
    matrix[0, :2000:3] = np.nan
    store = featstore.open(folder / "store", create=True)
    store.add_features(matrix, pl.DataFrame({"label": labels}))
    return store


def test_figures_show_labels_as_they_are(study_report, models):
    figures = re.findall(r"svg\+xml;base64,([^\"]+)", study_report.read_text())
    texts = {
        text for figure in figures for text in ElementTree.fromstring(base64.b64decode(figure)).itertext()
    }
    assert set(models[:2]) <= texts


def test_every_link_leads_to_a_file(study_report):
    links = set(re.findall(r'<a href="([^#"]+)"', study_report.read_text()))
    assert links == {
        path.name for pattern in ("*.csv", "*.pdf") for path in study_report.parent.glob(pattern)
    }


def test_published_rates_do_not_stand_beside_other_models(study_report):
    assert "61" not in re.search(r'class="tiles".*?<p>', section(study_report, "summary"), re.DOTALL)[0]


def test_a_misclassified_image_is_shown(single_report):
    mistakes = section(single_report, "mistakes")
    assert re.search(r'<img src="data:image/png[^>]*>stray.tif<small>as narrow', mistakes)


def test_tiles_are_shown_as_the_whole_image(tiff_store):
    result = tiff_store.classify(record=False)
    id, source = result.predictions["id", "source"].row(0)
    with tiff_store.snapshot() as snap:
        np.testing.assert_array_equal(whole_images(snap, result.selection, [id])[id], tifffile.imread(source))


def test_a_faint_16_bit_image_with_a_hot_pixel_fills_the_grey_scale():
    pixels = np.tile(np.arange(1000, 1192, dtype=np.uint16), (192, 1))
    pixels[5, 5] = 65535
    np.testing.assert_allclose(thumbnail(pixels)[100], np.linspace(0, 255, 192), atol=1)
    assert not thumbnail(np.full((3, 700), 9.0)).any()


@pytest.mark.parametrize(
    ("low", "high", "words"), [(0.3, 0.5, "above"), (0.2, 0.5, "cannot"), (0.1, 0.2, "below")]
)
def test_a_verdict_follows_the_interval(low, high, words):
    assert words in against_chance(Rate((low + high) / 2, low, high, 50, 50), 0.25)


def test_many_classes_without_pixels(tmp_path):
    store = vector_store(tmp_path, [f"class {number % 90}\x01" for number in range(270)])
    write_report(store, store.classify(folds=3), path := tmp_path / "report.html")
    assert "commonest mistakes" in section(path, "confusion")
    assert "no pictures" in section(path, "mistakes")
    assert path.stat().st_size < 1e6


def test_images_of_unknown_class_are_listed(tmp_path):
    store = vector_store(tmp_path, ["a", "bb"] * 4 + [None] * 3)
    write_report(store, store.classify(test="label is null"), path := tmp_path / "report.html")
    assert "no success rate" in section(path, "summary")
    assert section(path, "predictions").count("<tr>") == 1 + 3


def test_only_a_report_is_overwritten(tmp_path):
    store = vector_store(tmp_path, ["a", "bb"] * 4)
    result, path = store.classify(), tmp_path / "page.html"
    path.write_text("<html>mine</html>")
    with pytest.raises(FeatstoreError, match="not a featstore report"):
        write_report(store, result, path)
    assert path.read_text() == "<html>mine</html>"
    path.unlink()
    write_report(store, result, path)
    write_report(store, result, path)
    assert "Success rate" in path.read_text()
