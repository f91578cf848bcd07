"""The portfolio's `features` command."""

import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec

from engine.protocol.portfolio import Portfolio
from engine.runtime.descendants import become_subreaper, unblock_termination_signals
from engine.runtime.environment import USER_ENVIRONMENT
from engine.runtime.processes import describe_exit
from engine.solvers.external.supervisor import fill_arguments

_TIMEOUT, _MAX_FEATURES, _MAX_OUTPUT_BYTES = 60, 500, 2**20
_NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*(?:[eE][-+]?\d{1,2})?(?![\w.])")


def run_feature_command(
    portfolio: Portfolio, instance_path: Path, directory: Path, warn: Callable[[str], None]
) -> dict[str, float]:
    """Call in a child process. If the command fails, the instance is raced with its built-in features."""
    become_subreaper()
    unblock_termination_signals()
    directory.mkdir(exist_ok=True)
    with tempfile.TemporaryFile(dir=directory) as output:
        try:
            subprocess.run(
                fill_arguments(portfolio.features, {}, instance_path, directory),
                stdout=output,
                cwd=portfolio.directory,
                env=USER_ENVIRONMENT,
                timeout=_TIMEOUT,
                check=True,
                process_group=0,
            )
        except subprocess.TimeoutExpired:
            cause = f"timed out after {_TIMEOUT} s"
        except subprocess.CalledProcessError as error:
            cause = f"failed ({describe_exit(error.returncode)})"
        except OSError as error:
            cause = f"failed ({error.strerror})"
        else:
            output.seek(0)
            if features := _parse_features(output.read(_MAX_OUTPUT_BYTES).decode(errors="replace")):
                return features
            cause = "printed no numbers"
    warn(f"No features for {instance_path}: the command {cause}")
    return {}


def _parse_features(text: str) -> dict[str, float]:
    """Accept a JSON object of numbers, or any text with numbers."""
    try:
        features = msgspec.json.decode(text, type=dict[str, float])
    except msgspec.DecodeError:
        features = {
            f"feature {index}": float(number) for index, number in enumerate(_NUMBER.findall(text), 1)
        }
    return dict(sorted(features.items())[:_MAX_FEATURES])
