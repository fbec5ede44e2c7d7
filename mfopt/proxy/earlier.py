"""The samples of saved proxies, as a start for a new study."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mfopt.cfd.external.settings import External
from mfopt.cfd.runs import Runs
from mfopt.cfd.settings import Fidelity
from mfopt.errors import MfoptError
from mfopt.geometry.settings import Machine
from mfopt.proxy.nets.storage import DESCRIPTION
from mfopt.proxy.proxy import Proxy
from mfopt.proxy.sample import Sample
from mfopt.proxy.saving import load

FOLDER = "proxy"
"""Within a study's folder."""


def identity(fidelity: Fidelity) -> str:
    """The same for fidelities with the same settings, whatever their names. It does not cover the solver's code."""
    return json.dumps(fidelity.physics(), sort_keys=True)


def add_code_id(fidelity_identity: str, code_id: str | None) -> str:
    """Return what `Runs.identify_fidelity` gives for that `identity` and that version of the solver's code."""
    return json.dumps(json.loads(fidelity_identity) | ({"code": code_id} if code_id else {}), sort_keys=True)


def load_earlier(path: Path, machine: Machine) -> Proxy:
    """The proxy in that folder or that study. It must be of the machine's passage."""
    folder = path if (path / DESCRIPTION).exists() else path / FOLDER
    if not (folder / DESCRIPTION).exists():
        raise MfoptError(f"{path} holds no proxy; `mfopt proxy train` makes one from a study's flow fields")
    proxy = load(folder)
    theirs, ours = (
        {"hub": each.hub, "casing": each.casing, "hub_gap": each.blade.hub_gap, "tip_gap": each.blade.tip_gap}
        for each in (proxy.machine, machine)
    )
    if differing := [key for key in ours if theirs[key] != ours[key]]:
        raise MfoptError(f"the proxy in {folder} is for another passage: its {differing[0]} differs")
    return proxy


def inherit(proxies: Sequence[Proxy], runs: Runs) -> tuple[list[Sample], dict[int, str]]:
    """Their samples at the study's levels, and what each level stands for.

    A fidelity that the study lacks, or that ran other code, goes below its cheapest, so it never passes for its own.
    """
    named = [
        (proxy.fidelities.get(each.level, f"level {each.level} of earlier proxy {number}"), each)
        for number, proxy in enumerate(proxies)
        for each in sorted(proxy.samples, key=lambda each: each.level)
    ]
    levels = {runs.identify_fidelity(name): level for level, name in enumerate(runs.fidelities)}
    # Fields from the user's own directories, and proxies from before code was recorded, name no code.
    aliases = {
        identity(fidelity): runs.identify_fidelity(name)
        for name, fidelity in runs.fidelities.items()
        if isinstance(fidelity.solver, External)
    }
    named = [(aliases.get(name, name), sample) for name, sample in named]
    foreign = list(dict.fromkeys(name for name, _ in named if name not in levels))
    levels |= {name: index - len(foreign) for index, name in enumerate(foreign)}
    samples = {each.name: replace(each, level=levels[name]) for name, each in named}
    return list(samples.values()), {level: name for name, level in levels.items()}
