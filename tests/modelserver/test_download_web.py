import json
import shutil
import tracemalloc
from pathlib import Path

import pytest

from controller.failure import Failure
from controller.modelserver.storage import download_model
from tests.modelserver.trees import MODEL, read_tree, write_tree


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_signed_url_is_sent_as_it_is_and_redirects_are_followed(site, out):
    site.pages["/my%20model.bst"] = (302, {"Location": "/blob?sig=c%2Fd"}, b"")
    site.pages["/blob"] = (200, {}, b"trees")
    download_model(f"{site.url}/my model.bst?sig=a%2Fb%3D", out)
    assert read_tree(out) == {"my model.bst": b"trees"}
    paths = [path for path, _ in site.requests]
    assert paths == ["/my%20model.bst?sig=a%2Fb%3D", "/blob?sig=c%2Fd"]


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/model.tgz", {}),
        ("/model.tgz", {"Content-Encoding": "gzip"}),
        ("/latest", {"Content-Type": "application/gzip"}),
        ("/v1.2", {"Content-Type": "application/gzip"}),
        ("/get.php", {"Content-Disposition": 'attachment; filename="model.tar.gz"'}),
    ],
)
def test_an_archive_is_unpacked(site, tmp_path, out, path, headers):
    archive = shutil.make_archive(tmp_path / "model", "gztar", write_tree(tmp_path / "in", MODEL))
    site.pages[path] = (200, headers, Path(archive).read_bytes())
    download_model(site.url + path, out)
    assert read_tree(out) == MODEL


def test_the_server_cannot_choose_the_folder(site, out):
    site.pages["/m"] = (200, {"Content-Disposition": 'attachment; filename="../../../m.bst"'}, b"x")
    download_model(f"{site.url}/m", out)
    assert read_tree(out.parent) == {"out/m.bst": b"x"}


def test_a_large_file_is_not_held_in_memory(site, out):
    size = 64 * 2**20
    site.pages["/model.pt"] = (200, {}, bytes(size))
    tracemalloc.start()
    try:
        assert download_model(f"{site.url}/model.pt", out) == [size]
        assert tracemalloc.get_traced_memory()[1] < size / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((403, {}, b""), "the server answered 403 Forbidden"),
        ((200, {"Content-Length": 100}, b"half"), "before the whole file had arrived"),
        ((200, {"Content-Type": "text/html"}, b"<h1>Sign in"), "a web page, not a file"),
        ((302, {"Location": "/model.bst?token=secret"}, b""), "redirects"),
    ],
)
def test_a_failure_is_named_without_the_urls_secrets(site, out, page, cause):
    site.pages["/model.bst"] = page
    with pytest.raises(Failure, match=cause) as failure:
        download_model(site.url.replace("//", "//me:secret@") + "/model.bst?token=secret", out)
    assert str(failure.value).startswith(f"cannot download {site.url}/model.bst: ")
    assert "secret" not in str(failure.value)
    assert read_tree(out) == {}


@pytest.mark.heavy
def test_a_file_comes_from_the_hugging_face_hub(out):
    try:
        download_model("hf://distilbert/distilgpt2:main/config.json", out)
    except Failure as failure:
        if not any(sign in str(failure) for sign in ("HTTP", "NotFoundError", "Connect", "Gated")):
            raise
        pytest.skip(f"the hub refused: {failure}")
    files = read_tree(out)
    assert list(files) == ["config.json"]
    assert json.loads(files["config.json"])["model_type"] == "gpt2"


def test_a_hosts_headers_go_to_that_host_alone(site, cloud_env, out):
    elsewhere = site.url.replace("127.0.0.1", "localhost")
    site.pages["/model.bst"] = (302, {"Location": "/moved"}, b"")
    site.pages["/moved"] = (302, {"Location": f"{elsewhere}/blob"}, b"")
    site.pages["/blob"] = (200, {}, b"trees")
    cloud_env(TIDEGATE_HTTPS_HOST_0="other.example", TIDEGATE_HTTPS_HEADERS_0='{"X-Key": "other"}')
    cloud_env(TIDEGATE_HTTPS_HOST_1="127.0.0.1", TIDEGATE_HTTPS_HEADERS_1='{"X-Key": "ours"}')
    download_model(f"{site.url}/model.bst", out)
    assert [headers["X-Key"] for _, headers in site.requests] == ["ours", "ours", None]
