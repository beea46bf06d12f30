# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bash completion for xperf.  Options and probes come from its --help.

_xperf()
{
	local program=${COMP_WORDS[0]} command=run words prefix=
	local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}

	# Bash splits --option=value into three words.
	if [[ $word == = ]]; then
		word=
	elif [[ $option == = ]]; then
		option=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	case ${COMP_WORDS[1]} in
	record | info | check | caches-off) command=${COMP_WORDS[1]} ;;
	esac

	COMPREPLY=()
	case $option in
	-p | --probe | --with)
		words="all $("$program" --help | sed -n '/^Probes:/,/^$/s/^  \([a-z-]*\) .*/\1/p')"
		[[ $option == --with ]] && words="seccomp audit ptrace rseq signal-pending tracepoints"
		prefix=${word%"${word##*,}"}
		word=${word##*,}
		;;
	-c | --cpu) words=all ;;
	--clock) words="auto exact emulated" ;;
	--counter) words="auto timer cycles" ;;
	-o | --output | --table)
		compopt -o default
		return
		;;
	--)
		mapfile -t COMPREPLY < <(compgen -c -- "$word")
		return
		;;
	-n | --samples | -t | --time | --working-set | --caches-off) return ;;
	*)
		if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
			words="run record info check caches-off"
		else
			words=$("$program" "$command" --help | sed -n 's/^  ... \(--[a-z-]*\).*/\1/p')
		fi
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -P "$prefix" -W "$words" -- "$word")
}

complete -F _xperf xperf
