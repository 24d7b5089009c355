"""The images that the guest has. It reaches no registry, so it imports them as it boots."""

import hashlib
import io
import json
import tarfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from tests.image.buildah import REPOSITORY, Buildah, run
from tests.node import host

BUSYBOX = "busybox:test"
PAUSE = "pause:test"
# The Dockerfile's targets, and the names that manifests/ knows them by.
_TIDEGATE = {"operator": "tidegate", "storage": "tidegate-storage", "sklearn": "tidegate-sklearn"}
_BUILD_CONTEXT = ("Dockerfile", "pyproject.toml", "controller", "manifests", "requirements/images")


@dataclass(frozen=True)
class Image:
    """`archive` is what `ctr images import` reads.

    Hashing and unpacking hundreds of megabytes is very slow under emulation. So the only layer of a
    large image is the empty file /.on-disk-NAME, and the guest mounts `disk` over that layer.
    """

    name: str
    archive: bytes
    disk: Path | None = None


def busybox_images(busybox):
    """The sandbox image, and one with a shell and an HTTP server for the tests' pods."""
    applets = [name for name in run(busybox, "--list").split() if name != "busybox"]
    links = {f"bin/{name}": "busybox" for name in applets}
    layer = _tar({"bin": None, "tmp": None, "bin/busybox": busybox.read_bytes(), **links})
    config = {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]}
    return [Image("busybox", _archive([BUSYBOX, PAUSE], config, layer))]


def tidegate_images():
    """Built from this checkout. Only the layers that a change touches are built again."""
    folder = host.cached("images", _source_digest(), _build)
    return [
        Image(name, (folder / f"{name}.tar").read_bytes(), folder / f"{name}.img")
        for name in _TIDEGATE.values()
    ]


def _source_digest():
    listing = ("ls-files", "--cached", "--others", "--exclude-standard", *_BUILD_CONTEXT)
    digest = hashlib.sha256()
    for name in sorted(run("git", "-C", REPOSITORY, *listing).splitlines()):
        if (path := REPOSITORY / name).exists():
            digest.update(name.encode() + path.read_bytes())
    return digest.hexdigest()


def _build(folder):
    (host.cache() / "buildah").mkdir(exist_ok=True)
    buildah = Buildah(host.cache() / "buildah", driver="overlay")
    for target, name in _TIDEGATE.items():
        container = buildah.build(target, "--layers")
        marker = _tar({f".on-disk-{name}": b""})
        archive = _archive([f"{name}:{version('tidegate')}"], container.config, marker)
        (folder / f"{name}.tar").write_bytes(archive)
        with container.files() as files:
            host.make_disk(files, folder / f"{name}.img", "2G")


def _archive(tags, config, layer):
    """As `docker save` writes it."""
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    image = {"architecture": "amd64", "os": "linux", "config": config, "rootfs": rootfs}
    manifest = [{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]
    return _tar(
        {
            "config.json": json.dumps(image).encode(),
            "manifest.json": json.dumps(manifest).encode(),
            "layer.tar": layer,
        }
    )


def _tar(entries):
    """Bytes make a program, a string a symbolic link, and None a folder that anyone may write."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            if content is None:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o1777
                archive.addfile(entry)
            elif isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                archive.addfile(entry)
            else:
                entry.size, entry.mode = len(content), 0o755
                archive.addfile(entry, io.BytesIO(content))
    return output.getvalue()
