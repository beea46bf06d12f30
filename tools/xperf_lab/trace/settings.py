# SPDX-License-Identifier: GPL-2.0
"""What differs in how two traced kernels were configured, built and booted."""

from collections.abc import Sequence
from dataclasses import dataclass

from xperf_lab.compare import options
from xperf_lab.trace.change import Change


@dataclass(frozen=True)
class OptionChange(options.OptionChange):
    """functions has those that changed and that test the option, or are named after it."""

    functions: tuple[str, ...] = ()

    @property
    def matters(self) -> bool:
        """Whether it is known to bear on a crossing."""
        return self.shapes_path or bool(self.functions)


def changed_options(changes: Sequence[Change]) -> list[OptionChange]:
    """Return the options that differ between the two kernels that these changes share.

    First come those that stand behind a changed function, and then those that shape any path.
    """
    base, new = changes[0].base.options, changes[0].new.options
    # With no config on one side, every option of the other would be listed.
    if not (base and new):
        return []
    found = [
        OptionChange(**vars(option), functions=_functions(option, changes))
        for option in options.changed(base, new)
    ]
    return sorted(found, key=lambda option: not option.functions)


def _functions(option: options.OptionChange, changes: Sequence[Change]) -> tuple[str, ...]:
    word = f"_{option.name.removeprefix('CONFIG_').lower()}_"
    names = []
    for change in changes:
        names += [
            line.function
            for line in change.looked_up or ()
            if {option.name, option.formerly} & set(line.options)
        ]
        # A function that runs on both sides is not the option's, whatever its name.
        names += [
            count.name
            for count in change.functions
            if word in f"_{count.name}_"
            and (bool(count.base), bool(count.new)) == (option.base == "y", option.new == "y")
        ]
    return tuple(dict.fromkeys(names))


def differing_options(change: Change) -> set[str]:
    """Return the names, old and new, of the options that differ."""
    found = changed_options([change])
    return {name for option in found for name in (option.name, option.formerly) if name}


def changed_facts(change: Change) -> list[tuple[str, str | None, str | None]]:
    """Return each other fact that differs, with its two values."""
    before, after = (
        {"probe": trace.probe, **trace.environment, "stamps": "yes" if trace.stamps else "no"}
        for trace in (change.base, change.new)
    )
    names = {**before, **after}
    return [(k, before.get(k), after.get(k)) for k in names if before.get(k) != after.get(k)]
