# SPDX-License-Identifier: GPL-2.0
"""The kernels that a question is about: the base, the new one, and perhaps those between."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from xperf_lab.bisect.repository import History, Worktree, checkout_of
from xperf_lab.errors import UsageError
from xperf_lab.kernel import KernelSpec, image_spec, is_image, patches, recipe


@dataclass(frozen=True)
class Step:
    """One kernel, for any architecture.  If it is a commit, it must be checked out to be built."""

    title: str
    spec: KernelSpec
    commit: tuple[Worktree, str] | None = None

    def ready(self, arch: str, stamps: bool = False) -> KernelSpec:
        """Return what builds it, until the next step is made ready."""
        if self.commit:
            tree, commit = self.commit
            tree.checkout(commit)
        return replace(self.spec, arch=arch, stamps=stamps and not self.spec.image)

    def source(self, arch: str, stamps: bool = False) -> recipe.Recipe:
        """Return its tree and what the patches do to that, or raise PatchMismatch."""
        # The remarks on a user's config are made once, by the build.
        spec = replace(self.ready(arch, stamps), config=None, slim=False, fragments=())
        return recipe.prepare(spec)


class Route(Protocol):
    """How the base became the new kernel.  steps has those two at its ends."""

    steps: Sequence[Step]
    title: str

    def diffs(self, files: Collection[str]) -> dict[str, str]:
        """Return, by its title, the diff of each patch or commit that may edit the files."""


class Patches:
    """Patches, in order, on top of one kernel."""

    def __init__(self, spec: KernelSpec, each: bool) -> None:
        if is_image(Path(spec.kernel)):
            raise UsageError(f"--kernel {spec.kernel} is an image, and a patch needs a source")
        # The files of git format-patch may come with one that holds no diff.
        letters = [path for path in spec.patches if path.name.endswith("0000-cover-letter.patch")]
        paths = tuple(path for path in spec.patches if path not in letters) or spec.patches
        self._patches = [patches.load(path) for path in paths]
        self.title = paths[0].name if len(paths) == 1 else f"{len(paths)} patches"
        steps = [Step("without the patch", replace(spec, patches=()))]
        if each:
            for count, path in enumerate(paths, 1):
                steps.append(Step(path.name, replace(spec, patches=paths[:count])))
        else:
            steps.append(Step(self.title, replace(spec, patches=paths)))
        self.steps: Sequence[Step] = steps
        # A patch that does not fit should not show only after the base has been built.
        steps[-1].source(spec.arch)

    def diffs(self, files: Collection[str]) -> dict[str, str]:
        return {patch.name: patch.data.decode(errors="replace") for patch in self._patches}


class Kernels:
    """Two kernels with no known history between them."""

    def __init__(self, spec: KernelSpec, base: str, new: str) -> None:
        self.title = f"{Path(base).name or base} to {Path(new).name or new}"
        self.steps: Sequence[Step] = [Step(name, _kernel(spec, name)) for name in (base, new)]
        images = [step.spec for step in self.steps if step.spec.image]
        plain = KernelSpec(arch=spec.arch, stamps=spec.stamps, entry_work=spec.entry_work)
        if len(images) == 2 and spec != plain:
            raise UsageError("both kernels are images, so no kernel option applies to them")
        if len({image.arch for image in images}) > 1:
            raise UsageError(f"{base} is for {images[0].arch}, but {new} for {images[1].arch}")

    def diffs(self, files: Collection[str]) -> dict[str, str]:
        return {}


def _kernel(spec: KernelSpec, name: str) -> KernelSpec:
    path = Path(name).expanduser()
    return image_spec(path) if is_image(path) else replace(spec, kernel=name)


class Commits:
    """Two commits of a repository, built in a checkout of our own."""

    def __init__(
        self, spec: KernelSpec, history: History, tree: Worktree, commits: Sequence[str]
    ) -> None:
        self._history, self._ends = history, (commits[0], commits[-1])
        spec = replace(spec, kernel=str(tree.folder))
        self.steps: Sequence[Step] = [
            Step(history.title(commit), spec, (tree, commit)) for commit in commits
        ]
        if history.parents(commits[-1]) == [commits[0]]:
            self.title = f"commit {self.steps[-1].title}"
        else:
            self.title = f"commits {commits[0][:12]}..{commits[-1][:12]}"

    def diffs(self, files: Collection[str]) -> dict[str, str]:
        return self._history.diffs(*self._ends, files)


@contextmanager
def commits(spec: KernelSpec, base: str, new: str, each: bool) -> Iterator[Commits]:
    """Yield the route between two revisions of the repository that the spec names."""
    history = History(Path(spec.kernel).expanduser())
    first, last = history.resolve(base), history.resolve(new)
    if first == last:
        raise UsageError(f"--base {base} and --new {new} are the same commit")
    later = [last]
    if each:
        later = history.first_parents(first, last)
        if history.between(last, first):
            raise UsageError(f"--each needs a --base that leads to --new, and {base} does not")
    with checkout_of(history) as (_, tree):
        yield Commits(spec, history, tree, [first, *later])
