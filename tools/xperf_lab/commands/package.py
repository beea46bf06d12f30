# SPDX-License-Identifier: GPL-2.0
"""The options of `xperf-lab build --package`."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from xperf_lab import files, ui
from xperf_lab.errors import UsageError
from xperf_lab.kernel import KernelSpec, config
from xperf_lab.package import builder
from xperf_lab.package.image import Signer
from xperf_lab.package.trim import parse_modules

_DEPENDENT = ("host", "ssh_config", "trim_modules", "lsmod", "sign_key", "sign_cert", "output_dir")


def add(parser: argparse.ArgumentParser) -> None:
    """Add the options to the parser of `build`."""
    add = parser.add_argument_group("a package for a real machine").add_argument
    add("--package", choices=list(builder.FORMATS), help="adapt the config, and make a package")
    add("--host", metavar="SSH-DESTINATION", help="read the config from this machine")
    add("--ssh-config", type=Path, metavar="FILE", help="use this in place of ~/.ssh/config")
    add("--trim-modules", action="store_true", help="build only the modules that --host has loaded")
    add("--lsmod", type=Path, metavar="FILE", help="build only the modules in this output of lsmod")
    add(
        "--sign-key", type=Path, metavar="FILE", help="sign the image for Secure Boot with this key"
    )
    add("--sign-cert", type=Path, metavar="FILE", help="the key's certificate; both are PEM")
    add("--output-dir", type=Path, metavar="DIR", help="where the package goes (default: here)")


def wanted(args: argparse.Namespace) -> bool:
    """Whether a package is asked for."""
    for name in _DEPENDENT:
        if getattr(args, name) and not args.package:
            raise UsageError(f"--{name.replace('_', '-')} needs --package deb, rpm or tar")
    return bool(args.package)


def main(args: argparse.Namespace, spec: KernelSpec) -> int:
    """Build the package, and print its path."""
    if bool(args.sign_key) != bool(args.sign_cert):
        raise UsageError("--sign-key and --sign-cert go together")
    if args.trim_modules and not (args.host or args.lsmod):
        raise UsageError(
            "--trim-modules needs --host, or the box's output of lsmod in --lsmod FILE"
        )
    signer = Signer(args.sign_key, args.sign_cert) if args.sign_key else None
    loaded = parse_modules(files.read_text(args.lsmod), str(args.lsmod)) if args.lsmod else None

    with tempfile.TemporaryDirectory(prefix="xperf-config-") as scratch:
        if args.host:
            from xperf_lab.box import Shell, survey

            shell = Shell(args.host, args.ssh_config)
            if args.trim_modules and loaded is None:
                loaded = parse_modules(survey.read_modules(shell), f"{args.host}:/proc/modules")
            if spec.config is None:
                path = Path(scratch, "config")
                path.write_text(survey.read_config(shell))
                arch = config.arch_of(config.read(path)) or spec.arch
                spec = replace(spec, config=path, arch=arch)
        elif spec.config is None:
            ui.warn("without --config or --host this is the small VM kernel, with no disk drivers")
        packages = builder.build(spec, args.package, args.output_dir or Path(), loaded, signer)
    print(*packages.paths, sep="\n")
    return 0
