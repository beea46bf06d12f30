# SPDX-License-Identifier: GPL-2.0
#
#	make -C xperf [O=DIR] [CC=aarch64-linux-gnu-gcc]	builds DIR/xperf

O		?= ../build/xperf
CFLAGS		?= -O2 -g
ABI_PATCH	?= $(wildcard ../patches/common/*-xperf-add-the-user-ABI.patch)
POINTS_PATCH	?= $(wildcard ../patches/common/*-xperf-define-points.patch)

# The compiler decides the architecture; ARCH may be meant for a guest kernel.
machine		:= $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
ARCH_DIR	:= arch/$(subst aarch64,arm64,$(machine))
ifeq ($(wildcard $(ARCH_DIR)),)
$(error xperf runs on x86-64 and arm64, but '$(CC)' is missing or builds for '$(machine)')
endif

common		:= $(wildcard *.c */*.c)
sources		:= $(common) $(wildcard $(ARCH_DIR)/*.[cS])
headers		:= $(wildcard *.h */*.h)
flags		:= -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Wshadow -Wmissing-prototypes -Werror

# O may hold spaces, which make cannot have in a target.
empty		:=
comma		:= ,
out		:= $(subst $(empty) ,\ ,$(O))

generated	:= $(out)/include/linux/xperf.h $(out)/include/linux/xperf_point.h \
		   $(out)/include/syscall_names.h

$(out)/xperf: $(sources) $(headers) $(generated) Makefile
	@echo '  CC      $@'
	@$(CC) $(flags) -I. -I"$(O)/include" $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -static -pthread \
		-o "$@.$$$$" $(sources) -lm && mv "$@.$$$$" "$@"

headers: $(generated)

# Each header of the ABI exists once, in the patch that adds it to the kernel.
define extract
@mkdir -p "$(O)/include/linux"
@awk '/^\+\+\+ /{ on = /uapi\/linux\/$(1)/; next } on && sub(/^\+/, "")' \
	"$<" </dev/null >"$@.$$$$" && grep -q XPERF_OP_ "$@.$$$$" && mv "$@.$$$$" "$@"
endef

$(out)/include/linux/xperf.h: $(ABI_PATCH)
	$(call extract,xperf\.h)

$(out)/include/linux/xperf_point.h: $(POINTS_PATCH)
	$(call extract,xperf_point\.h)

# Rows such as [0][__NR_read] = "read", and for x86's 32-bit calls [1][3] = "read"
macros_of	= $(CC) -E -dM -include $(1) - </dev/null
$(out)/include/syscall_names.h: Makefile
	@mkdir -p "$(O)/include"
	@{ $(call macros_of,asm/unistd.h) | \
		sed -n '/__NR_syscalls/d; /__NR_arch_/{/_prctl/!d}; s/^#define \(__NR_\([a-z0-9_]*\)\) .*/[0][\1] = "\2",/p'; \
	  $(if $(filter x86_64,$(machine)),$(call macros_of,asm/unistd_32.h) | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \(.*\)/[1][\2] = "\1"$(comma)/p';) \
	} >"$@.$$$$" && mv "$@.$$$$" "$@"

clean:
	rm -f "$(O)/xperf" "$(O)"/include/linux/xperf*.h "$(O)/include/syscall_names.h"

.PHONY: headers clean
