import gzip
import io
import shutil
import stat
import tarfile
import zipfile

import pytest

from controller.failure import Failure
from controller.local.children import TIDEGATE
from controller.modelserver.storage import download_model
from tests.modelserver.running import failure_line
from tests.modelserver.trees import MODEL, read_tree, write_tree


@pytest.fixture
def source(tmp_path):
    return write_tree(tmp_path / "my model", MODEL)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "models" / "out"


def write_tar(path, *members):
    """A member is (name, content) for a file, or (name, type, link target)."""
    with tarfile.open(path, "w") as archive:
        for name, *details in members:
            member = tarfile.TarInfo(name)
            if len(details) == 1:
                member.size, member.mode = len(details[0]), 0o4700
                archive.addfile(member, io.BytesIO(details[0]))
            else:
                member.type, member.linkname = details
                archive.addfile(member)
    return str(path)


@pytest.mark.parametrize("spell", [str, lambda path: path.as_uri(), "file://{}/".format])
def test_a_folder_is_copied_and_outlives_its_source(source, out, spell):
    (source.parent / "blob").write_bytes(b"shared")
    (source / "linked").symlink_to("../blob")
    download_model(spell(source), out)
    shutil.rmtree(source)
    assert read_tree(out) == MODEL | {"linked": b"shared"}


def test_a_second_run_mends_what_a_killed_one_left(source, out, tmp_path):
    left = {".tidegate-download/fetched/half": b"x", "1/saved_model.pb": b"old", "notes": b"kept"}
    write_tree(out, left)
    elsewhere = write_tree(tmp_path / "elsewhere", {"mine": b"untouched"})
    (out / "1/variables").symlink_to(elsewhere)
    download_model(str(source), out)
    assert read_tree(out) == MODEL | {"notes": b"kept"}
    assert read_tree(elsewhere) == {"mine": b"untouched"}


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_is_unpacked_and_a_cut_one_changes_nothing(source, out, tmp_path, form):
    archive = tmp_path / shutil.make_archive(str(tmp_path / "model"), form, source)
    download_model(str(archive), out)
    assert read_tree(out) == MODEL

    archive.write_bytes(archive.read_bytes()[: 1024 if form == "tar" else -6])
    with pytest.raises(Failure, match="can't be unpacked"):
        download_model(str(archive), out)
    assert read_tree(out) == MODEL


def test_a_gzipped_file_is_unpacked(tmp_path, out):
    (tmp_path / "model.bst.gz").write_bytes(gzip.compress(b"trees"))
    download_model(str(tmp_path / "model.bst.gz"), out)
    assert read_tree(out) == {"model.bst": b"trees"}


def test_a_pytorch_file_stays_whole_and_a_windows_zip_gets_folders(tmp_path, out):
    for name in ("model.pt", "model.ZIP"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("1\\data.pkl", b"weights")
        download_model(str(tmp_path / name), out)
    whole = (tmp_path / "model.pt").read_bytes()
    assert read_tree(out) == {"model.pt": whole, "1/data.pkl": b"weights"}


def test_links_within_an_archive_become_copies_and_modes_are_dropped(tmp_path, out):
    links = [("sub/soft", tarfile.SYMTYPE, "../file"), ("hard", tarfile.LNKTYPE, "file")]
    download_model(write_tar(tmp_path / "model.tar", ("file", b"x"), *links), out)
    assert read_tree(out) == {"file": b"x", "sub/soft": b"x", "hard": b"x"}
    assert (out / "file").stat().st_mode == (tmp_path / "model.tar").stat().st_mode


@pytest.mark.parametrize(
    "members",
    [
        [("../../../../victim/file", b"x")],
        [("a/../../../../../victim/file", b"x")],
        [("{victim}/file", b"x")],
        [("door", tarfile.SYMTYPE, "{victim}"), ("door/file", b"x")],
        [("file", tarfile.LNKTYPE, "{victim}/file")],
        [("loop", tarfile.SYMTYPE, "loop")],
        [("pipe", tarfile.FIFOTYPE, "")],
        [("../../../../victim/new", tarfile.DIRTYPE, "")],
    ],
)
def test_no_tar_member_reaches_outside(tmp_path, out, members):
    victim = write_tree(tmp_path / "victim", {"file": b"untouched"})
    aimed = [
        [part.format(victim=victim) if isinstance(part, str) else part for part in member]
        for member in members
    ]
    with pytest.raises(Failure, match=r"outside the model folder|neither a file nor a link"):
        download_model(write_tar(tmp_path / "model.tar", ("fine", b"x"), *aimed), out)
    assert read_tree(victim) == {"file": b"untouched"}
    assert list(out.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("../../../escaped", stat.S_IFREG),
        ("..\\..\\..\\escaped", stat.S_IFREG),
        ("a", stat.S_IFLNK),
    ],
)
def test_no_zip_member_reaches_outside(tmp_path, out, name, mode):
    member = zipfile.ZipInfo(name)
    member.external_attr = mode << 16
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr(member, "../..")
    with pytest.raises(Failure, match=r"outside the model folder|is a link"):
        download_model(str(tmp_path / "model.zip"), out)
    assert read_tree(out.parent) == {}


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("", "the URI is empty"),
        ("ftp://models/iris", "the scheme 'ftp' is not one of"),
        ("pvc://claim/iris", "where it is mounted"),
        ("hf://gpt2", "hf://OWNER/MODEL"),
        ("hf://owner/model/../../x", "outside the model folder"),
        ("{root}/empty", "there are no files there"),
        ("{root}", "the destination is inside the source"),
        ("{root}/looped", "links to a folder that contains it"),
    ],
)
def test_a_source_that_cannot_work_is_explained(tmp_path, out, uri, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "looped").mkdir()
    (tmp_path / "looped/again").symlink_to(".")
    with pytest.raises(Failure, match=cause):
        download_model(uri.format(root=tmp_path), out)


def test_the_command_fails_with_one_line(tmp_path, out):
    missing = tmp_path / "missing"
    line = failure_line([*TIDEGATE, "download", missing.as_uri(), out], tmp_path)
    assert line == f"tidegate: cannot download {missing.as_uri()}: {missing} does not exist"
