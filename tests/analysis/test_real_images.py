import zipfile

import numpy as np


def test_cell_nuclei_are_classified_as_wndchrm_classifies_them(shared, store, tmp_path):
    with zipfile.ZipFile(shared / "real" / "images" / "cells_tiff.zip") as archive:
        archive.extractall(tmp_path)
    store.ingest(tmp_path / "cells_tiff", jobs=1)
    train, test = (f"parse_filename(source) like '{side}ing%'" for side in ("train", "test"))
    result = store.classify(train=train, test=test, top=439)
    # The 24 Haralick values on which the two extractors differ may move one image.
    assert np.abs(result.confusion_matrix - [[19, 6], [7, 18]]).sum() <= 2
