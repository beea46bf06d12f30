# SPDX-License-Identifier: GPL-2.0
"""What Kconfig drops in silence: for the toolchain, for the tree, or for a user's fragment."""

import re

from xperf_lab import ui
from xperf_lab.errors import UnsupportedError
from xperf_lab.kernel import config, slim, symbols, toolchain
from xperf_lab.kernel.config import UNSET
from xperf_lab.kernel.recipe import Recipe
from xperf_lab.kernel.repair import Options
from xperf_lab.kernel.symbols import Definitions

_NEEDS_PLUGINS = re.compile(r"CONFIG_(GCC_PLUGIN_\w+|KSTACK_ERASE|RANDSTRUCT_(FULL|PERFORMANCE))")
_NEEDS_CLANG = re.compile(
    r"CONFIG_(LTO_CLANG_\w+|CFI|CFI_CLANG|AUTOFDO_CLANG|PROPELLER_CLANG|ARM64_BTI_KERNEL|KMSAN)"
)
# These reach the toolchain by way of other options.  The rest name it in their own dependencies.
_NEEDS_OTHER_TOOLS = re.compile(
    r"CONFIG_(SHADOW_CALL_STACK|STACKPROTECTOR(_STRONG)?|KASAN(_\w+_TAGS|_GENERIC)?|KCSAN|KCOV"
    r"|ARM64_(MTE|PTR_AUTH_KERNEL)|X86_USER_SHADOW_STACK)"
)
_TOOLCHAIN_TEST = re.compile(r"\$\(|\b(CC|AS|LD|LLD|GCC|CLANG|TOOLS)_\w+|_(CC|AS|LD)_HAS_")
# These add information or warnings, pack the image, or only allow other options.
_CHANGES_NO_CODE = re.compile(
    r"CONFIG_(RUST_\w+|DEBUG_INFO\w*|GCC_PLUGINS|WARN_\w+|\w*WERROR|READABLE_ASM|RELR)"
)
# These add code that no crossing runs, and need a second compiler, which few machines have.
_OFF_THE_PATH = ("CONFIG_RUST", "CONFIG_COMPAT_VDSO")


def check(recipe: Recipe, alone: Options, final: Options, known: Definitions) -> None:
    """Refuse a config that the toolchain cannot build, and name other losses that matter.

    alone is what Kconfig made of the config without any fragment, so what a fragment has
    turned off is not taken for a loss.
    """
    lost = [
        name
        for name, value in (recipe.base or {}).items()
        if value == "y" and "y" not in (alone.get(name), final.get(name))
        if symbols.has_prompt(name, known) and not _given_up(name, recipe, final, known)
    ]
    if refused := [name for name in lost if _needs_toolchain(name, known)]:
        raise UnsupportedError(_refusal(refused, recipe, final, known))
    for name in _OFF_THE_PATH:
        if name in lost:
            ui.note(f"{name} is off, for want of its compiler.  No crossing runs that code.")
    if changed := [name for name in lost if slim.shapes_crossing(name)]:
        ui.warn(
            f"Linux {recipe.source.version} does not allow these options beside the rest of the "
            f"config, and is built without them: {', '.join(changed)}"
        )


def warn_of_overruled(recipe: Recipe, final: Options) -> None:
    """Name the options of the small kernel that the user's fragments have ruled out."""
    lost = symbols.without_effect(set(recipe.settings) - set(recipe.required), final)
    if any(setting.optional for setting in lost):
        known = symbols.core_definitions(recipe.source.tree, recipe.changes)
        lost = [setting for setting in lost if setting.name in known or not setting.optional]
    if lost:
        lines = sorted(f"{setting.name}={setting.value}" for setting in lost)
        ui.warn(f"the fragments rule out what the small kernel has otherwise: {', '.join(lines)}")


def _given_up(name: str, recipe: Recipe, final: Options, known: Definitions) -> bool:
    """Whether a fragment sets an option, turns off what it needs, or a rival was picked."""
    asked = recipe.options
    needs = re.findall(r"\w+", " ".join(symbols.dependencies(name, known)))
    if name in asked or any(asked.get(f"CONFIG_{need}") == UNSET for need in needs):
        return True
    picked = {**(recipe.base or {}), **asked}
    rivals = symbols.rivals(name, known, recipe.source.tree)
    return any(picked.get(rival) == final.get(rival) == "y" for rival in rivals)


def _needs_toolchain(name: str, known: Definitions) -> bool:
    if name in _OFF_THE_PATH or _CHANGES_NO_CODE.fullmatch(name):
        return False
    if any(kind.fullmatch(name) for kind in (_NEEDS_PLUGINS, _NEEDS_CLANG, _NEEDS_OTHER_TOOLS)):
        return True
    if slim.is_driver(name, known):
        return False
    return any(_TOOLCHAIN_TEST.search(need) for need in symbols.dependencies(name, known))


def _refusal(names: list[str], recipe: Recipe, final: Options, known: Definitions) -> str:
    compiler = recipe.compiler.partition(";")[0]
    lines = [f"the config asks for what cannot be built with {compiler}:"]
    lines += [f"  {name} {_remedy(name, recipe, final, known)}" for name in names]
    lines.append("To measure a kernel without that, put these lines into a --fragment:")
    lines += [f"  {config.format_option(name, UNSET)}" for name in names]
    return "\n".join(lines)


def _remedy(name: str, recipe: Recipe, final: Options, known: Definitions) -> str:
    is_clang = final.get("CONFIG_CC_IS_CLANG") == "y"
    if _NEEDS_PLUGINS.fullmatch(name) and not is_clang and final.get("CONFIG_GCC_PLUGINS") != "y":
        return f"needs gcc's plugin headers; install {toolchain.plugin_package(recipe.spec)}"
    needs = " and on ".join(symbols.dependencies(name, known)) or "the compiler"
    needs_clang = _NEEDS_CLANG.fullmatch(name) or needs.startswith("CC_IS_CLANG")
    if needs_clang and final.get("CONFIG_LD_IS_LLD") != "y":
        return "needs LLVM; install clang, lld and llvm, and give --cc clang"
    original = (recipe.base or {}).get("CONFIG_CC_VERSION_TEXT", "a compiler that has it")
    return f"depends on {needs}; install {original}, and name it with --cc"
