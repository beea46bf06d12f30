# SPDX-License-Identifier: GPL-2.0
#
#	make		build/bin/xperf and build/bin/xperf-lab; no kernel
#	make run	build a kernel, boot it and print the split [ARCH=arm64] [KERNEL=6.1] [ARGS=...]
#	make test	lint, types, unit tests and boot tests [ARGS=...]
#	make test-series	that, and all that guards the hooks, on three kernel lines
#	make test-configs	other configs, compilers and emulators, and the studies
#	make test-harden	the kernels of --harden
#	make test-box	lab boxes, packages, nested KVM and bisection
#	make test-all	all four
#	make bench	the figures in the docs
#	make man	write xperf-lab's man pages again from its --help
#	make install	[PREFIX=/usr/local] [DESTDIR=]

ARCH	?= $(shell uname -m)
PREFIX	?= /usr/local

python	:= build/venv/bin/python
# Write --tier=NAME as one word.  Alone, pytest would take "harden" for the folder to test.
pytest	:= $(python) -m pytest -n 2 --dist loadgroup --no-loadscope-reorder
guest	:= $(if $(filter arm64 aarch64,$(ARCH)),arm64,x86_64)
basic	:= tools/deps/build.txt tools/deps/venv.txt
quick	:= $(filter-out %.full.txt,$(wildcard tools/deps/*.txt))
full	:= $(wildcard tools/deps/*.full.txt)

MAKEFLAGS += --no-print-directory

all:
	@tools/install-deps $(basic)
	@tools/make-venv
	@$(MAKE) programs

programs: launcher
	@$(MAKE) -s -C xperf O=../build/xperf
	@cmp -s build/xperf/xperf build/bin/xperf || install build/xperf/xperf build/bin/xperf

launcher:
	@mkdir -p build/bin
	@ln -sf ../../tools/xperf-lab build/bin/xperf-lab

run: launcher
	@tools/install-deps tools/deps/build.txt tools/deps/run.txt tools/deps/run-$(guest).txt
	@exec build/bin/xperf-lab run --arch "$(ARCH)" $(if $(KERNEL),--kernel "$(KERNEL)") $(ARGS)

test-tools:
	@tools/install-deps $(quick) $(more)
	@tools/make-venv test
	@$(MAKE) programs

test-series test-configs test-harden: more := $(filter-out %/box.full.txt,$(full))
test-box test-all bench: more := $(full)

lint: test-tools
	@tools/lint

test: lint
	exec $(pytest) --tier=quick $(ARGS)

test-series: lint
	exec $(pytest) --tier=quick --tier=series $(ARGS)

test-configs test-harden test-box: test-tools
	exec $(pytest) --tier=$(@:test-%=%) $(ARGS)

test-all: lint
	exec $(pytest) $(addprefix --tier=,quick series configs harden box) $(ARGS)

bench: test-tools
	@status=0; for script in bench/*.py; do \
		echo "== $$script"; $(python) "$$script" || status=1; \
	done; \
	$(python) -m pytest --tier=bench -s || status=1; exit $$status

man: test-tools
	$(python) -m xperf_lab.manual docs/man

install: all
	@tools/install "$(DESTDIR)$(PREFIX)"

clean:
	rm -rf build

.PHONY: all programs launcher run test-tools lint bench man install clean
.PHONY: test test-series test-configs test-harden test-box test-all
.NOTPARALLEL:
