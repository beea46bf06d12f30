# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Debian's shim and signed GRUB, with the root moved to LVM.
if [ ! -e /dev/mapper/lab-root ]; then
	modprobe dm_mod
	vgcreate lab /dev/vda5
	# The root is read-only, so that it can be copied: LVM cannot keep its backups.
	mount -t tmpfs none /etc/lvm
	lvcreate --noudevsync --zero n --extents 100%FREE --name root lab
	vgmknodes
	dd if=/dev/vda4 of=/dev/mapper/lab-root bs=8M iflag=direct oflag=direct
	mount /dev/mapper/lab-root /mnt
	for folder in dev proc sys run; do
		mount --bind /$folder /mnt/$folder
	done
	sed -i 's|/dev/vda4|/dev/mapper/lab-root|' /mnt/etc/fstab
	exec chroot /mnt /root/first-boot.sh
fi
mount_all

grub-install --target=x86_64-efi --uefi-secure-boot --no-nvram --removable
update-grub
grep -q root=/dev/mapper/lab-root /boot/grub/grub.cfg
