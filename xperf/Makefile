# SPDX-License-Identifier: GPL-2.0
#
#	make -C xperf [O=DIR] [CC=aarch64-linux-gnu-gcc]	builds DIR/xperf

O		?= ../build/xperf
CFLAGS		?= -O2 -g
ABI_PATCH	?= $(wildcard ../patches/common/*-xperf-add-the-user-ABI.patch)

# The compiler decides the architecture; ARCH may be meant for a guest kernel.
machine		:= $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
ARCH_DIR	:= arch/$(subst aarch64,arm64,$(machine))
ifeq ($(wildcard $(ARCH_DIR)),)
$(error xperf runs on x86-64 and arm64, but '$(CC)' is missing or builds for '$(machine)')
endif

common		:= $(wildcard *.c check/*.c collect/*.c machine/*.c os/*.c output/*.c stats/*.c)
sources		:= $(common) $(wildcard $(ARCH_DIR)/*.[cS])
headers		:= $(wildcard *.h */*.h)
flags		:= -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Wshadow -Wmissing-prototypes -Werror

# O may hold spaces, which make cannot have in a target.
empty		:=
out		:= $(subst $(empty) ,\ ,$(O))

$(out)/xperf: $(sources) $(headers) $(out)/include/linux/xperf.h Makefile
	@echo '  CC      $@'
	@$(CC) $(flags) -I. -I"$(O)/include" $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -static \
		-o "$@.$$$$" $(sources) -lm && mv "$@.$$$$" "$@"

# The ABI exists once, in the patch that adds it to the kernel.
$(out)/include/linux/xperf.h: $(ABI_PATCH)
	@mkdir -p "$(O)/include/linux"
	@awk '/^\+\+\+ /{ on = /uapi\/linux\/xperf\.h/; next } on && sub(/^\+/, "")' \
		"$<" </dev/null >"$@.$$$$" && grep -q PR_XPERF "$@.$$$$" && mv "$@.$$$$" "$@"

clean:
	rm -f "$(O)/xperf" "$(O)/include/linux/xperf.h"

.PHONY: clean
