"""TensorFlow Serving gets numbered folders, or the download fails with the cause."""

import pytest

from controller.failure import Failure
from controller.modelserver.layout import Layout
from controller.modelserver.storage import download_model
from tests.modelserver.running import load_failure
from tests.modelserver.trees import read_tree, write_tree

SAVED = {"saved_model.pb": b"graph", "variables/data": b"weights"}


def under(*prefixes):
    return {prefix + name: content for prefix in prefixes for name, content in SAVED.items()}


@pytest.mark.parametrize(
    ("stored", "served"),
    [
        (under(""), under("1/")),
        (under("export/iris/"), under("1/")),
        (under("export/007/"), under("007/")),
        (under("iris/1/", "iris/2/"), under("1/", "2/")),
        (under("3/") | {"README": b""}, under("3/") | {"README": b""}),
    ],
)
def test_a_model_is_arranged_in_versions(tmp_path, stored, served):
    source = write_tree(tmp_path / "source", stored)
    download_model(str(source), tmp_path / "out", Layout.TENSORFLOW_SERVING)
    assert read_tree(tmp_path / "out") == served


@pytest.mark.parametrize("stored", [{"model.h5": b"keras"}, under("v1/", "v2/"), {"1": b"file"}])
def test_what_it_would_wait_on_for_ever_is_refused(tmp_path, stored):
    source = write_tree(tmp_path / "source", stored)
    with pytest.raises(Failure, match=r"needs a numbered folder.*the folder holds"):
        download_model(str(source), tmp_path / "out", Layout.TENSORFLOW_SERVING)
    assert read_tree(tmp_path / "out") == {}


def test_our_server_in_its_place_takes_no_more_than_it_does(tmp_path):
    folder = write_tree(tmp_path / "model", SAVED)
    assert "numbered folder" in load_failure("tensorflow", folder, "--as-tensorflow-serving")
