# SPDX-License-Identifier: GPL-2.0
"""A patched tree with its object directory, and running kbuild in it."""

import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from xperf_lab import process, ui
from xperf_lab.errors import FailedError
from xperf_lab.kernel import cache, config, losses, progress, slim, symbols, tree
from xperf_lab.kernel.recipe import Recipe

REPRODUCIBLE = {
    "KBUILD_BUILD_TIMESTAMP": "Thu Jan  1 00:00:00 UTC 2026",
    "KBUILD_BUILD_USER": "xperf",
    "KBUILD_BUILD_HOST": "xperf",
    "KBUILD_BUILD_VERSION": "1",
}

# gcc makes the same code in a tenth less time.  An error in a macro is shown where it is used,
# and a few macros draw warnings that gcc would otherwise hold back.
QUICKER = "-ftrack-macro-expansion=0"

HOST_TOOLS = ("make", "gcc", "flex", "bison", "bc", "perl")
# A dry run gives the build's total.  It takes seconds, which a short build is spared, and it
# needs the generated headers, which are there by this time.
FILES_BEFORE_DRY_RUN = 10

_ERROR = re.compile(r"\berror\b|\bError\b|undefined reference|\*\*\*|not found")


class Workspace:
    """A folder with src/ and obj/.  Its record says what state the two are in."""

    def __init__(self, folder: Path, recipe: Recipe, lock: cache.Lock | None = None) -> None:
        self.folder = folder
        self.source = folder / "src"
        self.objects = folder / "obj"
        self.config = self.objects / ".config"
        self.recipe = recipe
        self._lock = lock
        self._record = cache.read_record(folder) or {}

    def _remember(self, **facts: object) -> None:
        self._record |= facts
        cache.write_record(self.folder, self._record)

    def prepare(self) -> None:
        """Bring the tree and its .config up to date with the recipe."""
        for tool in HOST_TOOLS:
            process.require(tool)
        self.objects.mkdir(exist_ok=True)
        if self._record.get("running"):
            self._drop_torn_files()
        self._update_tree()
        self._update_config()

    def _drop_torn_files(self) -> None:
        """Kbuild writes .NAME.cmd after NAME, so a NAME that is newer was never finished."""
        for note in self.objects.rglob(".*.cmd"):
            target = note.with_name(note.name[1:].removesuffix(".cmd"))
            if target.is_file() and target.stat().st_mtime_ns > note.stat().st_mtime_ns:
                target.unlink()

    def _update_tree(self) -> None:
        recipe, source = self.recipe, self.recipe.source
        known = self._record.get("source") == source.identity and self.source.is_dir()
        manifest = self._record["manifest"] if known else None
        if manifest == recipe.manifest:
            return
        self._remember(source=None)
        if not self.source.exists() and not source.fingerprints:
            tree.link(source.tree, self.source)
            manifest = {}
        self.source.mkdir(exist_ok=True)
        tree.update(self.source, recipe, tree.stale_paths(self.source, recipe, manifest))
        self._remember(source=source.identity, manifest=recipe.manifest)

    def _config_state(self) -> str:
        text = self.config.read_text(errors="replace") if self.config.exists() else None
        return cache.digest(self.recipe.config_key, text)

    def _update_config(self) -> None:
        recipe = self.recipe
        if self._record.get("configured") == self._config_state():
            return
        with ui.progress(f"Configuring Linux {recipe.title}"):
            if recipe.base is None:
                self.make("tinyconfig")
                options = self._merge_fragments(None)
            else:
                options = self._configure_users(recipe.base)
            symbols.check_effect(recipe.required, options, self.source, {})
            if recipe.spec.slim:
                self._slim_down(options)
        self._remember(configured=self._config_state())

    def _configure_users(self, base: Mapping[str, str]) -> dict[str, str]:
        """Return the user's config with the fragments, or refuse one that cannot be had."""
        self.config.write_text(config.render(base))
        self.make("olddefconfig")
        alone = config.read_own(self.config)
        options = self._merge_fragments(base)
        losses.check(self.recipe, alone, options, symbols.definitions(self.source, {}))
        return options

    def _merge_fragments(self, base: Mapping[str, str] | None) -> dict[str, str]:
        """Put the fragments on top of a config, or else of .config, and return the outcome."""
        if base is not None:
            self.config.write_text(config.render(base))
        (self.objects / "requested.config").write_text(config.render(self.recipe.options))
        merge = self.source / "scripts/kconfig/merge_config.sh"
        process.output(
            [merge, "-m", ".config", "requested.config"], self.objects, self.environment()
        )
        self.make("olddefconfig")
        return config.read_own(self.config)

    def _slim_down(self, full: Mapping[str, str]) -> None:
        known = symbols.definitions(self.source, {})
        options = self._merge_fragments(slim.trim(full, known))
        symbols.check_effect(self.recipe.settings, options, self.source, {})
        slim.require_same_crossing(full, options)
        original = {**(self.recipe.base or {}), **full}
        (self.objects / slim.REPORT).write_text(slim.report(original, options, known))

    def environment(self) -> dict[str, str]:
        """Return the environment that kbuild runs in."""
        arch = self.recipe.arch
        # Debug information then names files from the top of the tree.
        relative = f"-fdebug-prefix-map={self.source}/= -fdebug-prefix-map={self.objects}=."
        spec = self.recipe.spec
        cflags = [relative, spec.cflags]
        # Another compiler may lack the flag, and a user's config may make errors of warnings.
        if not spec.cc and not spec.config:
            cflags.insert(0, QUICKER)
        return {
            **process.build_environment(),
            **REPRODUCIBLE,
            "ARCH": arch.name,
            "CROSS_COMPILE": arch.cross_compile,
            "KCFLAGS": " ".join(cflags).strip(),
            "KAFLAGS": relative,
        }

    def make(self, *arguments: str, env: Mapping[str, str] | None = None) -> str:
        """Run make with targets and VARIABLE=VALUE words, and return all that it printed."""
        return self._make(arguments, env or {}, lambda _line: None)

    def compile(self, target: str) -> str:
        """Make a whole kernel, and show how far it is, also to those who wait for it."""
        tally = progress.Tally()
        title = f"Linux {self.recipe.title}"
        with ui.progress(f"Building {title}") as advance, ThreadPoolExecutor(1) as background:

            def show() -> None:
                advance(0, tally.describe(), completed=len(tally.begun), total=tally.total)
                if self._lock:
                    self._lock.announce(f"{title}, {tally.describe()}")

            def plan() -> None:
                tally.plan(self._dry_run(modules=target == "all"))
                show()

            def follow(line: str) -> None:
                if tally.count(line):
                    show()
                    if len(tally.begun) == FILES_BEFORE_DRY_RUN:
                        background.submit(plan)

            return self._make([target], {}, follow)

    def _dry_run(self, modules: bool) -> str:
        """Return the commands that would compile whatever is still out of date."""
        # The goal that compiles without linking is "." from Linux 6.1, and "descend" before.
        # Kbuild would really link, even in a dry run.
        words = ["--dry-run", "--keep-going", ".", "descend"]
        if modules:
            words.append("KBUILD_MODULES=1")
        with self._spawn(words, {}) as child:
            return str(child.communicate()[0])

    def _make(
        self, arguments: Sequence[str], env: Mapping[str, str], follow: Callable[[str], None]
    ) -> str:
        self._remember(running=True)
        lines = []
        with self._spawn([f"-j{len(os.sched_getaffinity(0))}", *arguments], env) as child:
            for line in child.stdout or ():
                lines.append(line.replace(f"{self.source}/", ""))
                follow(line)
            status = child.wait()
        if status:
            raise _failure(arguments, lines)
        self._remember(running=False)
        return "".join(lines)

    def _spawn(
        self, arguments: Sequence[str], env: Mapping[str, str]
    ) -> AbstractContextManager["subprocess.Popen[str]"]:
        command = ["make", "--no-print-directory", "-C", str(self.source), f"O={self.objects}"]
        return process.spawn(
            [*command, *self.recipe.toolchain.variables, *arguments],
            env=self.environment() | dict(env),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            # If this process is killed, the lock lasts until the last compiler has gone.
            pass_fds=[self._lock.descriptor] if self._lock else [],
        )


def _failure(arguments: Sequence[str], lines: list[str]) -> FailedError:
    """Show the first error, which parallel jobs have usually pushed far from the end."""
    log = cache.root() / "failed-build.log"
    log.write_text("".join(lines))
    said = [line for line in lines if not re.match(r"  [A-Z]{2,}\w* +\S+$", line)]
    first = next((number for number, line in enumerate(said) if _ERROR.search(line)), len(said))
    excerpt = process.tail("".join(said[: first + 10]), 16)
    return FailedError(f"make {' '.join(arguments)} failed:\n{excerpt}\nThe whole log is {log}")
