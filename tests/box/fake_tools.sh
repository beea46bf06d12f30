#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Every program through which xperf-lab could touch a machine, acting instead on
# the folder $FAKE_ROOT.  Files in its knobs/ folder make things go wrong.

tool=${0##*/}
if [ "$tool" = ssh ]; then
	while [ "$1" != -- ]; do shift; done
	export FAKE_ROOT="$FAKE_BOXES/$2"
	if [ ! -d "$FAKE_ROOT" ] || [ -e "$FAKE_ROOT/knobs/down" ]; then
		echo "ssh: connect to host $2 port 22: No route to host" >&2
		exit 255
	fi
	echo "Welcome, says a login script"
	sh -c "$3"
	status=$?
	! rm "$FAKE_ROOT/knobs/cut" 2>/dev/null || status=255
	exit $status
fi

cd "${FAKE_ROOT:?}" || exit
one_shot=sys/firmware/efi/efivars/LoaderEntryOneShot-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f
knob() { cat "knobs/$1" 2>/dev/null || echo "$2"; }

start_kernel() {
	release=${1%/vmlinuz}
	release=${release##*/}
	shift
	options=
	for word; do
		case $word in
		test.panic) return ;;
		test.hang) touch knobs/down; return ;;
		test.dropped) continue ;;
		isolcpus=*) echo "${word##*,}" >sys/devices/system/cpu/isolated ;;
		*' '*) word=\"$word\" ;;
		esac
		options="$options $word"
	done
	echo "$release" >proc/sys/kernel/osrelease
	printf '%s\n' "${options# }" >proc/cmdline
}

reboot() {
	cp /proc/sys/kernel/random/uuid proc/sys/kernel/random/boot_id
	echo powersave >sys/devices/system/cpu/cpufreq/policy0/scaling_governor
	: >sys/devices/system/cpu/isolated
	rm -f run/xperf-lab.lease
	start_kernel /6.1.0-9-amd64 BOOT_IMAGE=/vmlinuz-6.1.0-9-amd64 root=/dev/sda2 ro
	if grep -qs ^xperf_once=armed boot/grub/grubenv && grep -qs xperf.cfg boot/grub/custom.cfg; then
		sed -i s/=armed/=spent/ boot/grub/grubenv
		# GRUB quotes as the shell does.
		eval "start_kernel $(sed -n 's/^ *if linux \(.*\); then$/\1/p' boot/grub/xperf.cfg)"
	elif [ -f $one_shot ]; then
		# As before systemd 251: a file's name is folded, and then has to match exactly.
		for entry in boot/efi/loader/entries/* /dev/null; do
			id=$(echo "${entry##*/}" | tr '[:upper:]' '[:lower:]')
			[ "$id" != "$(tail -c +5 $one_shot)" ] || break
		done
		rm $one_shot
		eval "start_kernel $(sed -n 's/^\(linux\|options\) //p' "$entry" | tr '\n' ' ')"
	fi
	cat proc/cmdline >>knobs/boots
}

case $tool:$* in
id:*) knob uid 0 ;;
sudo:*) echo "sudo: a password is required" >&2; exit 1 ;;
uname:*) knob machine x86_64 ;;
df:*) printf 'header\ndisk 1 1 %s\n' "$(knob free 999999)" ;;
dmesg:*) knob dmesg "" ;;
grub-probe:*=fs_uuid*) echo 1234 ;;
grub-probe:*=fs\ *) knob fs ext2 ;;
grub-probe:*) knob layer "" ;;
grub-editenv:*list) cat "$1" ;;
grub-editenv:*)
	sed -i "/^${3%=*}=/d" "$1"
	[ "$2" = unset ] || echo "$3" >>"$1"
	;;
bootctl:--print-*) echo "$FAKE_ROOT/boot/efi" ;;
bootctl:*list) knob entries "title: Debian (default)" ;;
"bootctl:set-oneshot ") rm $one_shot ;;
bootctl:set-oneshot*) printf 'attr%s' "$2" >$one_shot ;;
mkinitramfs:*)
	echo initramfs >"$2"
	[ ! -e knobs/full ] || { echo "gzip: stdout: No space left on device" >&2; exit 1; }
	[ ! -e knobs/drop ] || touch knobs/cut knobs/down
	;;
systemctl:--version) echo "systemd 252" ;;
systemctl:is-active*) echo active ;;
systemctl:*reboot | reboot:*) reboot ;;
esac
