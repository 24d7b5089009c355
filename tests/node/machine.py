"""The virtual machine. It is emulated, so it needs no KVM, and it writes to no cached disk."""

import secrets
import shutil
from pathlib import Path

from controller.local.children import Child
from tests.image.buildah import run

NAME = "guest"
ADDRESS = "10.0.2.15"
HOST_ADDRESS = "10.0.2.2"  # what the guest calls the host's loopback
ROUTER_PORT = 30080
_KUBELET_PORT = 10250
_GUEST_FILES = Path(__file__).with_name("guest")
_KERNEL_OPTIONS = (
    "console=ttyS0 quiet panic=-1 mitigations=off nowatchdog audit=0 apparmor=0 init_on_alloc=0 "
    "tsc=reliable no_timer_check"
)


def boot(system, images, files, folder):
    """Starts QEMU. `files` go to the guest's /etc/node, and its logs to `folder`.

    Call it only inside `host.own_network()`: it forwards ports, and routes the guest's address.
    """
    # The API server asks the kubelet for logs and exec at the node's own address.
    run("ip", "route", "add", "local", ADDRESS, "dev", "lo", "src", "127.0.0.1")
    forwards = f"hostfwd=tcp::{_KUBELET_PORT}-:{_KUBELET_PORT}"
    forwards += f",hostfwd=tcp:127.0.0.1:{ROUTER_PORT}-:{ROUTER_PORT}"
    command = [
        *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot"),
        *("-cpu", "Nehalem", "-smp", "1", "-m", "3584"),
        # The guest's time passes with its instructions, so on a busy host the kubelet's timers
        # don't take all of the CPU, and the shipped probes and Lease still hold.
        *("-accel", "tcg,thread=single,tb-size=512", "-icount", "shift=1,sleep=on"),
        *("-serial", f"file:{folder / 'console.log'}", "-serial", f"file:{folder / 'node.log'}"),
        *("-kernel", system / "vmlinuz", "-append", _KERNEL_OPTIONS),
        *("-initrd", _initramfs(system, images, files, folder)),
        *("-netdev", f"user,id=net,ipv6=off,{forwards}"),
        *("-device", "virtio-net-pci,netdev=net,romfile="),
        *_disk("root", system / "root.img", "snapshot=on"),
    ]
    for image in images:
        if image.disk:
            command += _disk(image.name, image.disk, "readonly=on")
    return Child(command, folder / "qemu.log")


def _disk(name, file, mode):
    drive = f"id={name},file={file},format=raw,if=none,cache=unsafe,{mode}"
    return ["-drive", drive, "-device", f"virtio-blk-pci,drive={name},serial={name}"]


def _initramfs(system, images, files, folder):
    root = folder / "initramfs"
    node = root / "etc/node"
    shutil.copytree(_GUEST_FILES, node)
    shutil.copytree(system / "modules", root / "modules")
    shutil.copy(system / "busybox", root)
    (node / "initramfs.sh").rename(root / "init").chmod(0o755)
    (root / "etc/machine-id").write_text(secrets.token_hex(16))
    (root / "etc/hosts").write_text(f"127.0.0.1 localhost\n{ADDRESS} {NAME}\n")
    (root / "etc/resolv.conf").write_text("")
    for name, text in files.items():
        (node / name).write_text(text)
    (node / "images").mkdir()
    for image in images:
        (node / "images" / f"{image.name}.tar").write_bytes(image.archive)
    pack = 'cd "$1" && find . | ./busybox cpio -o -H newc > ../initramfs.cpio'
    run("sh", "-c", pack, "-", root)
    return folder / "initramfs.cpio"
