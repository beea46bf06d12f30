#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The guest's init for one boot: installs GRUB for its BIOS and systemd-boot for
# its UEFI firmware, so that no bootloader tool ever runs on the build machine.
set -eux
[ $$ = 1 ]
export PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive

mount -o remount,rw /
mount /boot
mount /boot/efi
systemd-machine-id-setup

dpkg -i /root/grub-pc_*.deb
grub-install --target=i386-pc /dev/vda
update-grub

export SYSTEMD_ESP_PATH=/boot/efi
dpkg -i /root/systemd-boot_*.deb
bootctl install --no-variables
kernel-install add "$(uname -r)" "/boot/vmlinuz-$(uname -r)" "/boot/initrd.img-$(uname -r)"
[ -f /boot/efi/EFI/BOOT/BOOTX64.EFI ]
ls /boot/efi/loader/entries/*.conf

umount /boot/efi /boot
mount -o remount,ro /
echo "first boot: finished"
reboot -ff
