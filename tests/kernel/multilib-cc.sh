#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# A static gcc that takes -m32.  Debian's gcc-multilib conflicts with its cross compilers.
case " $* " in
*" -m32 "*) exec i686-linux-gnu-gcc -w -static "$@" ;;
*) exec x86_64-linux-gnu-gcc -w -static "$@" ;;
esac
