# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# GRUB under Fedora's names.  Its menu comes from Boot Loader Specification entries.
mount_all

release=$(uname -r)
entry=$(cat /etc/machine-id)-$release
mv "/boot/initrd.img-$release" "/boot/initramfs-$release.img"
rm -rf /boot/grub
mkdir -p /boot/loader/entries /boot/grub2 /boot/efi/EFI/BOOT
cat >"/boot/loader/entries/$entry.conf" <<END
title Linux $release
version $release
linux /vmlinuz-$release
initrd /initramfs-$release.img
options $(cat /etc/kernel/cmdline)
grub_users \$grub_users
grub_arg --unrestricted
END

for tool in editenv mkrelpath probe; do
	ln -s "$(command -v grub-$tool)" /usr/sbin/grub2-$tool
done
cp -r /usr/lib/grub/x86_64-efi /boot/grub2
grub-mkimage --format=x86_64-efi --prefix='(,gpt3)/grub2' \
	--output=/boot/efi/EFI/BOOT/BOOTX64.EFI part_gpt ext2
grub2-editenv /boot/grub2/grubenv set "saved_entry=$entry"
{
	cat <<-'END'
		load_env
		set default="${saved_entry}"
		set timeout=0
		insmod blsuki
		blscfg
	END
	/etc/grub.d/41_custom
} >/boot/grub2/grub.cfg
