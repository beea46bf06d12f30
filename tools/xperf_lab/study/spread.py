# SPDX-License-Identifier: GPL-2.0
"""A study on the labgrid places that have its tags.

Times of two machines do not mix, so each place measures the baseline, and its share of the other
variants.  Its boots go into a folder of its own, where they also say which share is its.
"""

from dataclasses import replace
from urllib.parse import unquote

from xperf_lab.box import place
from xperf_lab.campaign.folder import Folder
from xperf_lab.errors import UsageError
from xperf_lab.study.model import Study
from xperf_lab.target import Lab, Variant


def _tags(variant: Variant) -> tuple[str, ...]:
    return variant.box.place_tags if variant.box else ()


def _at(name: str, variant: Variant) -> Variant:
    assert variant.box
    return replace(variant, box=replace(variant.box, place=name, place_tags=()))


def check(study: Study) -> None:
    """Refuse tags that some variants lack."""
    if len(set(map(_tags, study.variants))) > 1:
        raise UsageError("place_tags must be the same for all variants; place can differ")


def over_places(study: Study, folder: Folder) -> dict[str, Study]:
    """Return the share of each place, or nothing if the study names no tags."""
    baseline, *others = study.variants
    if not baseline.box or not baseline.box.place_tags:
        return {}
    free = place.matching(baseline.box.place_tags)
    shares: dict[str, list[Variant]] = {}
    for file in sorted(folder.path.glob("*/*/boot-1.json")):
        share = shares.setdefault(unquote(file.parents[1].name), [])
        share += [variant for variant in others if variant.name == file.parent.name]
    placed = [variant for share in shares.values() for variant in share]
    for name in filter(free.get, free):
        shares.setdefault(name, [])
    if not shares:
        # None is free, so this waits for the first that is.
        with Lab() as lab:
            shares[str(lab.box(baseline.box).access.place)] = []
    for variant in others:
        if variant not in placed:
            min(shares.values(), key=len).append(variant)
    used = {name: share for name, share in shares.items() if share} or {next(iter(shares)): []}
    return {
        name: replace(study, variants=tuple(_at(name, one) for one in (baseline, *share)))
        for name, share in used.items()
    }
