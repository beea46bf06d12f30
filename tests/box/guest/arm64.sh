# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# GRUB on UEFI.  These packages are only unpacked: their own scripts would take
# many minutes under emulation, and this is the little that the tests need of them.
if [ ! -e /dev/vda4 ]; then
	mount -t devtmpfs dev /dev
	mount -t proc proc /proc
	mount -t sysfs sysfs /sys
	depmod
	modprobe --all virtio_pci virtio_blk
	mount -t ext4 /dev/vda4 /mnt
	cp "/lib/modules/$(uname -r)"/modules.* "/mnt/lib/modules/$(uname -r)"
	exec switch_root /mnt /root/first-boot.sh
fi
mount_all

ln -s mawk /usr/bin/awk
ln -s which.debianutils /usr/bin/which
cp /usr/share/base-passwd/passwd.master /etc/passwd
cp /usr/share/base-passwd/group.master /etc/group
echo 'sshd:*:100:65534::/run/sshd:/usr/sbin/nologin' >>/etc/passwd
cp /usr/share/openssh/sshd_config /etc/ssh
ln -s /lib/systemd/system/ssh.service /etc/systemd/system/multi-user.target.wants
touch /var/lib/dpkg/status
ldconfig

sed -i 's/ttyS0/ttyAMA0/; /GRUB_TERMINAL/d; /GRUB_SERIAL/d' /etc/default/grub.d/guest.cfg
mkinitramfs -o "/boot/initrd.img-$(uname -r)" "$(uname -r)"
grub-install --target=arm64-efi --no-nvram --removable
update-grub
