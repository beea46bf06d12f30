# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Reboot when the lease runs out, so that a kernel which came up without its
# network, or whose user went away, gives the box back.  The file $1 holds the
# uptime at which the lease ends; until it exists, that is $2.

while :; do
	read -r now _ </proc/uptime
	end=$(cat "$1" 2>/dev/null)
	[ "${now%.*}" -lt "${end:-$2}" ] || break
	sleep 20
done

echo "<2>xperf-lab: the lease has run out; rebooting into the usual kernel" >/dev/kmsg
export SYSTEMCTL_SKIP_AUTO_KEXEC=1 SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1
systemctl --no-block reboot
sleep 180
systemctl --force --force reboot
