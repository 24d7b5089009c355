"""Builds and runs the Dockerfile's targets with no container engine and no registry."""

import configparser
import fcntl
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from controller.local.tools import cache_directory

REPOSITORY = Path(__file__).parents[2]
SUITE = "bookworm"
BASE_IMAGE = f"localhost/debian-python:{SUITE}"
NETWORK_SETTINGS = ("index-url", "extra-index-url", "trusted-host", "proxy", "cert")


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout.strip()


def why_unavailable():
    if missing := [tool for tool in ("buildah", "debootstrap") if not shutil.which(tool)]:
        return f"building an image needs {' and '.join(missing)}"
    return "debootstrap needs root" if os.geteuid() else None


def debian_root():
    """A minimal Debian with Python, made once. Delete the folder to get newer packages."""
    root = cache_directory() / "images" / SUITE
    root.parent.mkdir(parents=True, exist_ok=True)
    with root.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            partial = root.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            include = "--include=python3,python3-venv,ca-certificates"
            mirror = os.environ.get("DEBIAN_MIRROR", "").split()
            # In a mount namespace, so that a killed run leaves no /proc mounted in the folder.
            debootstrap = ["unshare", "--mount", "debootstrap", "--variant=minbase", include]
            run(*debootstrap, SUITE, partial, *mirror)
            for unneeded in ("dev", "var/cache/apt", "usr/share/doc", "usr/share/locale"):
                shutil.rmtree(partial / unneeded)
            partial.rename(root)
    return root


def pip_secrets(folder):
    """Build arguments that let the build's pip reach the index as this machine's does."""
    settings = {}
    # Settings from the environment must win, as they do in pip.
    lines = run(sys.executable, "-m", "pip", "config", "list").splitlines()
    for line in sorted(lines, key=lambda line: line.startswith(":env:")):
        key, _, value = line.partition("=")
        if (name := key.partition(".")[2]) in NETWORK_SETTINGS:
            settings[name] = value.strip("'").replace("\\n", " ")
    arguments = []
    if authority := settings.get("cert") or os.environ.get("SSL_CERT_FILE"):
        settings["cert"] = "/run/secrets/ca"
        arguments.append(f"--secret=id=ca,src={authority}")
    config = configparser.RawConfigParser()
    config["global"] = settings
    with (folder / "pip.conf").open("w") as file:
        config.write(file)
    return [*arguments, f"--secret=id=pip,src={folder / 'pip.conf'}"]


class Buildah:
    """Keeps its images and containers in `folder`, apart from the user's own.

    `vfs` works anywhere. `overlay` is much faster, but needs the right to mount.
    """

    def __init__(self, folder, driver="vfs"):
        self._folder = folder
        storage = [f"--root={folder / 'storage'}", f"--runroot={folder / 'run'}"]
        self.command = ["buildah", *storage, f"--storage-driver={driver}"]
        if BASE_IMAGE not in self("images", "--format={{.Name}}:{{.Tag}}").split():
            self._make_base()

    def _make_base(self):
        base = self("from", "scratch")
        self("add", base, debian_root(), "/")
        self("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", base)
        self("commit", "--rm", base, BASE_IMAGE)

    def __call__(self, *arguments):
        return run(*self.command, *arguments)

    def build(self, target, *options):
        """Returns a container of the new image."""
        image = f"localhost/{target}"
        options += ("--isolation=chroot", "--pull-never", f"--build-arg=BASE_IMAGE={BASE_IMAGE}")
        options += (f"--target={target}", f"--tag={image}", *pip_secrets(self._folder))
        self("build", *options, REPOSITORY)
        return Container(self, self("from", "--pull-never", image))


class Container:
    def __init__(self, buildah, name):
        self._buildah = buildah
        self._name = name

    @property
    def config(self):
        return json.loads(self._buildah("inspect", self._name))["OCIv1"]["config"]

    @contextmanager
    def files(self):
        """The container's root folder. The container is removed afterwards."""
        try:
            yield Path(self._buildah("mount", self._name))
        finally:
            self._buildah("rm", self._name)

    def command(self, *arguments, env=None, volumes=None):
        """Runs as the image's user with no capabilities, on this machine's network."""
        options = ["--isolation=chroot", "--cap-drop=all"]
        options += [f"--env={name}={value}" for name, value in (env or {}).items()]
        options += [f"--volume={source}:{target}" for source, target in (volumes or {}).items()]
        return [*self._buildah.command, "run", *options, self._name, "--", *arguments]

    def run(self, *arguments, **options):
        return run(*self.command(*arguments, **options))
