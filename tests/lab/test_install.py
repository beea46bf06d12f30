# SPDX-License-Identifier: GPL-2.0
"""What is installed works away from the checkout, and missing packages are dealt with."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from xperf_lab import __version__


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.fixture(scope="module")
def wheel(repo, tmp_path_factory):
    """A wheel, unpacked under a path with a space."""
    folder = tmp_path_factory.mktemp("wheel")
    done = run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=repo)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        archive.extractall(folder / "site packages")
    return folder / "site packages"


@pytest.mark.parametrize("folder", ["patches", "kconfig", "studies", "tools/deps", "xperf"])
def test_the_wheel_carries_the_data(wheel, repo, folder):
    def contents(top):
        return {p.relative_to(top): p.read_bytes() for p in top.rglob("*") if p.is_file()}

    assert contents(wheel / "xperf_lab/data" / folder) == contents(repo / folder) != {}


@pytest.mark.full
def test_make_install_honours_prefix_and_destdir(repo, tmp_path):
    places = [f"DESTDIR={tmp_path}/stage d", "PREFIX=/opt/x"]
    done = run("make", "install", *places, "PIPFLAGS=--no-deps", cwd=repo)
    assert done.returncode == 0, done.stderr
    root = (tmp_path / "stage d/opt/x").rename(tmp_path / "moved")
    for program in ("xperf", "xperf-lab"):
        assert run(root / "bin" / program, "--version").stdout == f"{program} {__version__}\n"
        assert (root / f"share/man/man1/{program}.1").stat().st_size
        assert "complete " in (root / "share/bash-completion/completions" / program).read_text()
    plan = run(root / "bin/xperf-lab", "run", "--dry-run", cwd=tmp_path)
    assert "xperf=on" in plan.stdout


@pytest.fixture
def install_deps(repo, tmp_path, write):
    """Run install-deps with only the basic tools, and the given scripts, on its PATH."""
    (tmp_path / "bin").mkdir()
    for tool in ("cat", "env", "grep", "sed", "sort", "tr", "uniq"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    rows = "# A comment\nhave %had @sed\nnew [amd64] %fresh-fcRELEASE @new # why\n"
    needs = write("list", rows + "far [arm64] %far\nx | y\nsnake [jammy]\n")

    def call(**scripts):
        for name, body in {"uname": "echo x86_64", **scripts}.items():
            (tmp_path / "bin" / name).unlink(missing_ok=True)
            write(f"bin/{name.replace('_', '-')}", f"#!/bin/sh\n{body}\n").chmod(0o755)
        return run(repo / "tools/install-deps", needs, env={"PATH": str(tmp_path / "bin")})

    return call


DEBIAN = {
    "dpkg_query": "echo installed have; echo config-files new",
    "apt_get": 'echo "apt-get $*"',
    "apt_cache": '[ "$2" = y ] && echo "Candidate: 1"',
}


def test_a_user_is_told_first_and_then_sudo_installs(install_deps):
    done = install_deps(**DEBIAN, id="echo 1000", sudo='printf "sudo " >&2; exec "$@"')
    announcement, update, install = done.stderr.splitlines()
    assert announcement.startswith("Installing with sudo apt-get: new x")
    assert update.startswith("sudo apt-get")
    assert install.endswith("--no-remove new y")
    assert (done.returncode, done.stdout) == (0, "")


def test_nothing_missing_means_nothing_said(install_deps):
    done = install_deps(**DEBIAN | {"dpkg_query": "echo installed have; echo installed new y, z"})
    assert (done.returncode, done.stderr) == (0, "")


def test_without_sudo_the_command_is_shown(install_deps):
    done = install_deps(**DEBIAN, id="echo 1000")
    assert (done.returncode, "install --no-install-recommends new x" in done.stderr) == (3, True)


@pytest.mark.parametrize(("codename", "last"), [("jammy", "new snake y"), ("noble", "new y")])
def test_an_ubuntu_release_gets_what_it_alone_needs(install_deps, codename, last):
    cat = f'[ "$1" = /etc/os-release ] && echo UBUNTU_CODENAME={codename} || /bin/cat "$@"'
    done = install_deps(**DEBIAN, id="echo 0", cat=cat)
    assert (done.returncode, done.stderr.endswith(f"--no-remove {last}\n")) == (0, True)


@pytest.mark.parametrize(("apt_status", "status"), [(0, 0), (100, 3)])
def test_the_wheel_installs_the_system_packages(wheel, install_deps, tmp_path, apt_status, status):
    install_deps(**DEBIAN | {"apt_get": f'echo "$*"; exit {apt_status}'}, id="echo 0")
    env = {"PATH": str(tmp_path / "bin"), "PYTHONPATH": str(wheel)}
    words = ["-S", "-m", "xperf_lab", "setup", "--arch", "arm64", "--for", "bochs"]
    done = run(sys.executable, *words, cwd=tmp_path, env=env)
    packages = done.stderr.partition("--no-remove")[2].splitlines()[0].split()
    assert {"gcc", "flex", "qemu-system-arm", "gcc-aarch64-linux-gnu", "bochs-term"} < {*packages}
    assert [name for name in packages if re.match("python|qemu-system-x86", name)] == []
    assert done.returncode == status


def test_fedora_gets_its_own_packages(install_deps):
    fedora = {
        "rpm": '[ "$1" = -E ] && echo 43 || [ "$4" = had ]',
        "id": "echo 1000",
        "sudo": 'exec "$@"',
        "new": "true",
    }
    done = install_deps(**fedora, dnf='echo "dnf $*"')
    announcement, install = done.stderr.splitlines()
    assert (done.returncode, announcement) == (0, "Installing with sudo dnf: fresh-fc43 ")
    assert install.startswith("dnf -y") and install.endswith(" install fresh-fc43")
    assert install_deps(**fedora, dnf="false").returncode == 3


def test_another_distribution_gets_a_list(install_deps):
    done = install_deps()
    assert (done.returncode, done.stderr.split()[-3:]) == (3, ["have", "new", "x"])
    assert install_deps(new="true").returncode == 0
