#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Turn the root that mmdebstrap is filling ($1) into a lean lab box.  This runs
# before the packages are installed, and only writes files.
set -eu
cd "$1"

put() {
	mkdir -p "${1%/*}"
	cat >"$1"
}

put etc/hostname <<END
labbox
END
put etc/hosts <<END
127.0.0.1 localhost labbox
END
put etc/fstab <<END
/dev/vda4 / ext4 defaults 0 0
/dev/vda3 /boot ext4 defaults,x-systemd.device-timeout=0 0 0
/dev/vda2 /boot/efi vfat umask=0077,x-systemd.device-timeout=0 0 0
END
put etc/kernel/cmdline <<END
root=/dev/vda4 ro console=ttyS0 net.ifnames=0 quiet
END
put etc/default/grub.d/guest.cfg <<END
GRUB_TIMEOUT=0
GRUB_TERMINAL=serial
GRUB_SERIAL_COMMAND=serial
GRUB_CMDLINE_LINUX="console=ttyS0 net.ifnames=0"
END
put etc/initramfs-tools/conf.d/guest <<END
MODULES=list
BUSYBOX=n
COMPRESSLEVEL=1
RESUME=none
END
put usr/share/initramfs-tools/modules.d/guest <<END
virtio_pci
virtio_blk
END
put etc/dracut.conf.d/zz-guest.conf <<END
hostonly=no
do_strip=no
do_hardlink=no
early_microcode=no
compress="zstd -1"
drivers=" virtio_pci virtio_blk dm_mod "
filesystems=" ext4 "
omit_dracutmodules=" i18n terminfo resume virtiofs qemu qemu-net lunmask nvdimm hwdb "
END
put etc/ssh/sshd_config.d/guest.conf <<END
UsePAM no
PasswordAuthentication no
END
# On a busy machine, the usual 90 s run out before udev has found the network.
put etc/systemd/system.conf.d/guest.conf <<END
[Manager]
DefaultDeviceTimeoutSec=20min
DefaultTimeoutStartSec=20min
END
put etc/sudoers.d/lab <<END
lab ALL=(ALL) NOPASSWD: ALL
END
put etc/systemd/system/guest-network.service <<END
[Unit]
Wants=sys-subsystem-net-devices-eth0.device
After=sys-subsystem-net-devices-eth0.device
Before=ssh.service
# How a test boots a kernel that comes up but cannot be reached.
ConditionKernelCommandLine=!guest.offline

[Service]
Type=oneshot
ExecStart=/bin/sh -c 'ip address add 10.0.2.15/24 dev eth0 && ip link set eth0 up'
END
mkdir -p etc/systemd/system/multi-user.target.wants boot/efi
ln -s ../guest-network.service etc/systemd/system/multi-user.target.wants/

# Emulation is slow: start nothing that the tests do not need.
for unit in getty.target getty-static.service serial-getty@ttyS0.service timers.target \
	systemd-logind.service e2scrub_reap.service systemd-journal-flush.service \
	systemd-random-seed.service systemd-update-utmp.service systemd-pstore.service \
	systemd-update-utmp-runlevel.service systemd-binfmt.service systemd-sysusers.service \
	systemd-boot-update.service systemd-boot-system-token.service \
	dev-hugepages.mount dev-mqueue.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
	sys-kernel-config.mount sys-fs-fuse-connections.mount modprobe@.service; do
	ln -s /dev/null "etc/systemd/system/$unit"
done
