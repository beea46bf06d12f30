# SPDX-License-Identifier: GPL-2.0
"""xperf-lab in the emulated host, which has no compiler: kernels and programs come ready-made.

inside.py KERNEL run OPTION...      xperf-lab run
inside.py KERNEL xperf ARGUMENT...  one command in a KVM guest
"""

import sys
from pathlib import Path

from xperf_lab import cli, kernel, vm
from xperf_lab.job import programs
from xperf_lab.vm import accel, guest, machine

HERE = Path(__file__).parent

if __name__ == "__main__":
    name, *words = sys.argv[1:]
    image, config = HERE / name / "image", HERE / name / "config"
    built = kernel.Kernel(image, image, config, image, kernel.host_arch(), name, stamps=True)
    machine.build = lambda spec: built
    guest.init_binary = lambda arch: HERE / "init"
    programs.xperf_binary = lambda arch: HERE / "xperf"
    accel.TRIAL_SECONDS = 600
    if words[0] == "run":
        sys.exit(cli.main(words))
    (ran,) = vm.run_guest(built, vm.BootSpec(accel="kvm", timeout=600), [words]).results
    print(ran.stderr, file=sys.stderr)
    sys.exit(ran.status)
