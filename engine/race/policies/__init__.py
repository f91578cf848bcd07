"""The registry of policies. To add one, write a module with a `create_policy` and list it here.

The command line reads `POLICY_NAMES`, so implementations, which need numpy, are imported by name.
"""

import importlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from engine.protocol.errors import make_unknown_name_error

if TYPE_CHECKING:
    from engine.race.config import PolicyConfig
    from engine.race.policies.base import Policy
    from engine.runtime.processes import ProcessManager
    from engine.solvers.base import Solver

_POLICY_MODULES = {
    "index": "engine.race.policies.index.policy",
    "rank": "engine.race.policies.rank",
    "curve": "engine.race.policies.curve",
    "uniform": "engine.race.policies.uniform",
    "static:2": "engine.race.policies.static",
}
"""A name with `:2` accepts any positive integer there, and `create_policy` gets it as a fourth argument."""

POLICY_NAMES = tuple(_POLICY_MODULES)


def load_policy(
    name: str,
    solvers: Sequence["Solver"],
    processes: "ProcessManager | None",
    config: "PolicyConfig | None" = None,
) -> "Policy":
    """Return the policy called `name`. If `processes` is None, it fits its models inline."""
    from engine.race.config import PolicyConfig

    match = re.fullmatch(r"(.+):([1-9][0-9]{0,3})", name)
    key, arguments = (f"{match[1]}:2", [int(match[2])]) if match else (name, [])
    if key not in _POLICY_MODULES:
        raise make_unknown_name_error("--policy: there is no", name, POLICY_NAMES)
    module = importlib.import_module(_POLICY_MODULES[key])
    policy: Policy = module.create_policy(solvers, processes, config or PolicyConfig(), *arguments)
    return policy
