"""One parser per output convention. To add one, give it a line in PARSERS."""

from engine.solvers.external.parsers.asp import AspParser
from engine.solvers.external.parsers.base import OutputParser
from engine.solvers.external.parsers.competition import (
    CompetitionParser,
    MaxSatParser,
    PseudoBooleanParser,
    SatParser,
)
from engine.solvers.external.parsers.minizinc import MiniZincParser
from engine.solvers.external.parsers.mip import (
    CbcParser,
    GlpkParser,
    HighsParser,
    MipBannerParser,
    ScipParser,
)
from engine.solvers.external.parsers.qbf import QbfParser
from engine.solvers.external.parsers.smtlib import SmtLibParser
from engine.solvers.external.parsers.toulbar2 import Toulbar2Parser
from engine.solvers.external.parsers.uai import UaiParser

PARSERS: dict[str, type[OutputParser]] = {
    "competition": CompetitionParser,
    "sat": SatParser,
    "maxsat": MaxSatParser,
    "pseudo-boolean": PseudoBooleanParser,
    "qbf": QbfParser,
    "smt-lib": SmtLibParser,
    "minizinc": MiniZincParser,
    "asp": AspParser,
    "uai": UaiParser,
    "toulbar2": Toulbar2Parser,
    "cbc": CbcParser,
    "glpk": GlpkParser,
    "highs": HighsParser,
    "scip": ScipParser,
    "mip": MipBannerParser,
}
