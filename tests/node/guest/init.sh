# The guest's init. If it fails the kernel panics, and QEMU ends.
set -e
export PATH=/usr/sbin:/usr/bin
cd /etc/node

echo "init: file systems"
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/pts
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /

echo "init: network"
modprobe -a virtio_net overlay bridge br_netfilter veth nf_conntrack iptable_nat iptable_filter
hostname guest
busybox ip link set lo up
busybox ip link set eth0 up
busybox ip address add 10.0.2.15/24 dev eth0
busybox ip route add default via 10.0.2.2
echo 1 > /proc/sys/net/ipv4/ip_forward
iptables -t nat -A POSTROUTING -s 10.244.0.0/24 ! -d 10.244.0.0/24 -j MASQUERADE

# Inherited by every program. Go's runtime wakes often, and each wake is costly under emulation.
echo 2000000 > /proc/$$/timerslack_ns

# The guest's clock follows its instructions, so under load it falls behind the API server's.
# The hardware clock is the host's.
while sleep 1; do
    read -r now < /sys/class/rtc/rtc0/since_epoch
    if [ "$now" -gt $(($(date +%s) + 1)) ]; then date -s "@$now" > /dev/null; fi
done &

echo "init: containerd"
containerd --config=containerd.toml > /dev/ttyS1 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done

echo "init: images"
for archive in images/*.tar; do ctr --timeout=10m -n k8s.io images import "$archive"; done
for marker in /var/lib/containerd/*.overlayfs/snapshots/*/fs/.on-disk-*; do
    [ -e "$marker" ] || continue
    disk=$(grep -lx "${marker##*.on-disk-}" /sys/block/vd*/serial | cut -d/ -f4)
    mount -t ext4 -o ro "/dev/$disk" "${marker%/*}"
done

echo "init: kubelet"
kubelet --config=kubelet.yaml --kubeconfig=kubelet.kubeconfig --node-ip=10.0.2.15 \
    --housekeeping-interval=30s > /dev/ttyS1 2>&1 &
kube-proxy --kubeconfig=kube-proxy.kubeconfig --cluster-cidr=10.244.0.0/24 \
    --conntrack-max-per-core=0 > /dev/ttyS1 2>&1 &
wait
