# SPDX-License-Identifier: GPL-2.0
# A stand-in for the kernel that builds in no time.  "Compiling" is copying, and the image
# is the sources and the config in one file.  Like kbuild it goes by timestamps, writes a
# .NAME.cmd after each object, and compiles everything again when the tree has moved.
VERSION = 6
PATCHLEVEL = 12
SUBLEVEL = 1
EXTRAVERSION =

objects := $(patsubst %.txt,$(O)/%.o,$(sort $(wildcard arch/*/*/*.txt kernel/*.txt)))

tinyconfig:
	@echo CONFIG_TINY=y > $(O)/.config

# As the Kconfig file says: CHILD depends on PARENT, PARENT selects HELPER, the later of FAST
# and SLOW wins, there is no RETPOLINE or GONE, and SLS, LTO and PREEMPT_OLD cannot be had.
olddefconfig:
	@cd $(O); lost=$$(grep -xE 'CONFIG_(FAST|SLOW)=y' .config | head -n -1); \
		[ -z "$$lost" ] || sed -i "/$$lost/d" .config
	@sed -Ei '/^CONFIG_(RETPOLINE|GONE|(MITIGATION_)?SLS|LTO_CLANG_THIN|PREEMPT_OLD)=/d' $(O)/.config
	@cd $(O); grep -qx CONFIG_PARENT=y .config || sed -i /CONFIG_CHILD/d .config
	@cd $(O); ! grep -qx CONFIG_PARENT=y .config || echo CONFIG_HELPER=y >> .config

$(O)/place: FORCE
	@echo '$(CURDIR) $(KCFLAGS)' | cmp -s - $@ || echo '$(CURDIR) $(KCFLAGS)' > $@

# A source that says "wait for FILE" leaves half an object until that file exists.
$(O)/%.o: %.txt $(O)/place
	@echo '  CC      $*.o'
	@mkdir -p $(@D)
	@! grep -H error $<
	@gate=$$(sed -n 's/^wait for //p' $<); if [ -n "$$gate" ] && [ ! -e "$$gate" ]; then \
		echo torn > $@; echo $$PPID > "$$gate.waiting"; \
		until [ -e "$$gate" ]; do sleep 0.05; done; fi
	@cp $< $@
	@touch $(@D)/.$(@F).cmd

.: $(objects)

bzImage: $(objects)
	@mkdir -p $(O)/arch/x86/boot $(O)/include/config
	@echo $(VERSION).$(PATCHLEVEL).$(SUBLEVEL) > $(O)/include/config/kernel.release
	@cat $^ $(O)/.config | tee $(O)/vmlinux > $(O)/arch/x86/boot/bzImage

.PHONY: FORCE .
