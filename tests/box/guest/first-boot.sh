#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The guest's init for one boot.  It installs the bootloader, so that no
# bootloader tool ever runs on the build machine.
set -eux
[ $$ = 1 ]
export PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive

mount_all() {
	mount -o remount,rw /
	mount /boot
	mount /boot/efi
	systemd-machine-id-setup
}

# shellcheck source=/dev/null
. /root/install.sh

umount /boot/efi /boot
sync
mount -o remount,ro /
echo "first boot: finished"
reboot -ff
