#!/busybox sh
# The kernel's first process: mounts the root disk, and puts this run's files on it.
set -e
/busybox mkdir -p /dev /disk
/busybox mount -t devtmpfs dev /dev
for module in /modules/*.ko; do /busybox insmod "$module"; done
until [ -e /dev/vda ]; do /busybox sleep 0.1; done
/busybox mount -t ext4 /dev/vda /disk
/busybox cp -a /etc /disk/
exec /busybox switch_root /disk /bin/sh /etc/node/init.sh
