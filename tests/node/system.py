"""The guest's kernel and root disk: Debian, containerd, the CNI plugins, kubelet and kube-proxy."""

import re
import shutil

from controller.local import tools
from tests.image.buildah import debian_root, run
from tests.node import host

KUBERNETES_NODE = tools.Package("kubernetes-node", tools.KUBERNETES_SERVER.version)
# Unpacked and not installed, so this names every library that the minimal Debian lacks.
_PACKAGES = (
    "busybox-static",
    "conntrack",
    "containerd",
    "containernetworking-plugins",
    "iptables",
    "kmod",
    "libip4tc2",
    "libip6tc2",
    "libkmod2",
    "libmnl0",
    "libnetfilter-conntrack3",
    "libnfnetlink0",
    "libnftnl11",
    "libseccomp2",
    "libxtables12",
    "netbase",
    "runc",
)
# What the kernel needs to see its disk, each after those that it depends on.
_BOOT_MODULES = (
    "virtio_ring",
    "virtio",
    "virtio_pci_legacy_dev",
    "virtio_pci_modern_dev",
    "virtio_pci",
    "virtio_blk",
)


def build():
    """A folder with `vmlinuz`, `root.img`, `busybox` and `modules/`."""
    return host.cached("system", (KUBERNETES_NODE, _PACKAGES, _BOOT_MODULES), _build)


def _build(folder):
    root = folder / "root"
    _unpack(_download(folder / "packages"), root)
    for program in ("kubelet", "kube-proxy"):
        shutil.copy(tools.fetch(KUBERNETES_NODE) / program, root / "usr/bin")
    for family in ("iptables", "ip6tables"):
        for suffix in ("", "-save", "-restore"):
            (root / f"usr/sbin/{family}{suffix}").symlink_to("xtables-legacy-multi")
    (root / "dev").mkdir(exist_ok=True)

    (kernel,) = root.glob("boot/vmlinuz-*")
    (modules,) = root.glob("usr/lib/modules/*")
    run("depmod", "-b", root, modules.name)
    kernel.rename(folder / "vmlinuz")
    shutil.copy(root / "usr/bin/busybox", folder)
    (folder / "modules").mkdir()
    for position, name in enumerate(_BOOT_MODULES):
        (module,) = modules.rglob(f"{name}.ko")
        shutil.copy(module, folder / "modules" / f"{position}-{name}.ko")

    host.make_disk(root, folder / "root.img", "8G")
    shutil.rmtree(root)
    shutil.rmtree(folder / "packages")


def _download(folder):
    folder.mkdir()
    host.apt("update")
    depends = run("apt-cache", "depends", "linux-image-cloud-amd64")
    kernel = re.search(r"linux-image-\d\S+", depends)[0]
    host.apt("download", kernel, *_PACKAGES, folder=folder)
    return sorted(folder.glob("*.deb"))


def _unpack(packages, root):
    run("cp", "--archive", debian_root(), root)
    for package in packages:
        # `dpkg-deb --extract` would replace the links /bin, /sbin and /lib with folders.
        unpack = 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"'
        run("bash", "-o", "pipefail", "-c", unpack, "-", package, root)
