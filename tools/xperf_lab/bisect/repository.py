# SPDX-License-Identifier: GPL-2.0
"""The user's git history, which is only read, and a work tree of our own to build it in."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from xperf_lab import process
from xperf_lab.errors import FailedError, UnsupportedError, UsageError
from xperf_lab.kernel import cache

GOOD, BAD, SKIP = "good", "bad", "skip"

_CITATION = '%h ("%s")'
_LOG = ("log", "--no-show-signature", "--abbrev=12")


def _git(folder: Path, *arguments: str) -> str:
    # In a hook, or under `git rebase --exec`, these would point git at the user's tree.
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
    env = {name: value for name, value in os.environ.items() if name not in local}
    command = ["git", "-C", str(folder), *arguments]
    return process.output(command, env={**env, "LC_ALL": "C"}).strip()


class History:
    """The repository that --kernel names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            where = ("--path-format=absolute", "--git-common-dir", "--show-prefix")
            found, _, inside = _git(folder, "rev-parse", *where).partition("\n")
        except FailedError as error:
            cause = str(error).splitlines()[-1].strip()
            raise UsageError(f"--kernel {folder} is not a git repository ({cause})") from None
        if inside:
            raise UsageError(f"--kernel {folder} is not the top of a git repository")
        self.git_dir = Path(found)
        if any((self.git_dir / "objects/pack").glob("*.promisor")):
            raise UnsupportedError(
                f"{folder} is a partial clone, which lacks the files of most commits; "
                "make one without --filter"
            )

    def resolve(self, revision: str) -> str:
        """Return the commit that a revision names."""
        try:
            name = f"{revision}^{{commit}}"
            return _git(self.folder, "rev-parse", "--verify", "--end-of-options", name)
        except FailedError:
            raise UsageError(f"{self.folder} has no commit {revision}") from None

    def between(self, good: str, bad: str) -> int:
        """Count the commits that bad has and good has not."""
        return int(_git(self.folder, "rev-list", "--count", f"{good}..{bad}"))

    def first_parents(self, base: str, new: str) -> list[str]:
        """Return the commits after base up to new, oldest first.  A merge stands for its branch."""
        order = ("--first-parent", "--reverse")
        return _git(self.folder, "rev-list", *order, f"{base}..{new}", "--").split()

    def parents(self, commit: str) -> list[str]:
        """Return a commit's parents."""
        return _git(self.folder, "rev-parse", f"{commit}^@").split()

    def title(self, commit: str) -> str:
        """Cite a commit as kernel developers do."""
        return _git(self.folder, *_LOG, "-1", f"--format={_CITATION}", commit, "--")

    def files(self, base: str, commit: str) -> list[str]:
        """Return the files that differ between two commits."""
        return _git(self.folder, "diff-tree", "-r", "--name-only", base, commit).splitlines()

    def diffs(self, base: str, new: str, files: Collection[str]) -> dict[str, str]:
        """Return what each commit that only one side has does to some files, by its title."""
        # The user's configuration could change each of these.
        plain = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-follow")
        style = ("--patch", "--unified=0", "--src-prefix=a/", "--dst-prefix=b/", *plain)
        which = ("--no-merges", "--reverse", f"{base}...{new}", "--", *sorted(files))
        log = _git(self.folder, *_LOG, f"--format=%x00{_CITATION}", *style, *which)
        commits = (entry.partition("\n") for entry in log.split("\0")[1:])
        return {title: diff for title, _, diff in commits}


class Worktree:
    """A checkout that borrows the history's objects. The caller holds a lock on it.

    Unlike `git worktree add`, it writes nothing in the user's repository and runs no hook.
    """

    def __init__(self, history: History, folder: Path) -> None:
        self.folder = folder
        git_dir = folder / ".git"
        folder.mkdir(parents=True, exist_ok=True)
        digest = _git(history.folder, "rev-parse", "--show-object-format")
        self._git("init", "--quiet", "--template=", f"--object-format={digest}")
        (git_dir / "objects/info/alternates").write_text(f"{history.git_dir / 'objects'}\n")
        (git_dir / "shallow").unlink(missing_ok=True)
        if (history.git_dir / "shallow").exists():
            shutil.copyfile(history.git_dir / "shallow", git_dir / "shallow")
        # What a killed git left, and references to commits that may since have been pruned.
        for stale in (*git_dir.glob("*.lock"), *git_dir.glob("BISECT_*")):
            stale.unlink()
        shutil.rmtree(git_dir / "refs/bisect", ignore_errors=True)
        self._skipped: set[str] = set()

    def _git(self, *arguments: str) -> str:
        settings = ("-c", "core.hooksPath=/dev/null", "-c", "core.autocrlf=false")
        return _git(self.folder, *settings, *arguments)

    def checkout(self, commit: str) -> None:
        """Make the files those of a commit. Files that are the same keep their times."""
        self._git("read-tree", "--reset", "-u", commit)
        self._git("update-ref", "--no-deref", "HEAD", commit)
        self._git("clean", "-qfdx")

    def start(self, good: str, bad: str) -> None:
        """Begin a bisection, and forget any earlier one."""
        self._skipped = set()
        self._git("update-ref", "--no-deref", "HEAD", bad)
        self._git("bisect", "start", "--no-checkout", bad, good, "--")

    def mark(self, commit: str, verdict: str) -> None:
        """Tell git that a commit is GOOD or BAD, or to SKIP it."""
        if verdict == SKIP:
            self._skipped.add(commit)
        try:
            self._git("bisect", verdict, commit)
        except FailedError:
            # git fails when only skipped commits are left, which the caller sees for itself.
            if self.next() is not None:
                raise

    def suspects(self) -> list[str]:
        """Return the commits that may still be the first bad one, the known bad one first."""
        goods = "--glob=refs/bisect/good-*"
        return self._git("rev-list", "--topo-order", "refs/bisect/bad", "--not", goods).split()

    def next(self) -> str | None:
        """Return the commit that git wants tested, or None when there is none left."""
        if self._skipped.issuperset(self.suspects()[1:]):
            return None
        return self._git("rev-parse", "BISECT_HEAD")


@contextmanager
def checkout_of(history: History) -> Iterator[tuple[Path, Worktree]]:
    """Yield a repository's entry in the cache, and the checkout in it.

    Each repository has one checkout, so that a later command builds incrementally too.
    """
    name = cache.digest(str(history.git_dir))
    with cache.lock(f"bisect-{name}", f"another command on {history.folder}"):
        entry = cache.section("bisections") / name
        tree = Worktree(history, entry / "linux")
        cache.write_record(entry, {"title": str(history.folder.resolve())})
        yield entry, tree
