"""`solvetop solvers`: what can race on this machine."""

from msgspec import Struct

from engine.problems.registry import PROBLEM_KINDS
from engine.solvers.external.presets import PRESETS
from engine.solvers.registry import MISSING_SOLVERS, PORTFOLIOS, get_install_command


class KindListing(Struct):
    kind: str
    formats: list[str]
    solvers: list[str]
    """Those of the default portfolio. A family with several members is one entry."""
    missing: list[str]
    install: str | None
    """The command that installs `missing`, from a clone."""
    presets: list[str]
    """The programs that `--solver` knows for this kind."""


def list_solvers() -> list[KindListing]:
    listings = []
    for kind in PROBLEM_KINDS.values():
        formats = kind.formats.keys()
        families = [solver.family for solver in PORTFOLIOS["default"] if formats & set(solver.formats or ())]
        missing = {
            name: extra
            for name, (solver, extra) in MISSING_SOLVERS.items()
            if formats & set(solver.formats or ())
        }
        install = get_install_command(",".join(sorted(set(missing.values())))) if missing else None
        presets = [name for name, preset in PRESETS.items() if formats & set(preset.formats or ())]
        if formats:
            listings.append(
                KindListing(
                    kind.name, list(formats), list(dict.fromkeys(families)), list(missing), install, presets
                )
            )
    return listings
