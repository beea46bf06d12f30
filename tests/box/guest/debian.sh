# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# GRUB for the BIOS, and systemd-boot for UEFI.
mount_all

dpkg -i /root/grub-pc_*.deb
grub-install --target=i386-pc /dev/vda
update-grub

export SYSTEMD_ESP_PATH=/boot/efi
dpkg -i /root/systemd-boot_*.deb
bootctl install --no-variables
kernel-install add "$(uname -r)" "/boot/vmlinuz-$(uname -r)" "/boot/initrd.img-$(uname -r)"
[ -f /boot/efi/EFI/BOOT/BOOTX64.EFI ]
ls /boot/efi/loader/entries/*.conf
