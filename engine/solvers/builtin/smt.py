"""Runs an SMT-LIB script on a solver's Python package: `python -m engine.solvers.builtin.smt SOLVER FILE`.

It prints the responses as the solver's own program would, so the race treats it like that program. Where
a model is cheap to check, it prints one even if the script does not ask for it.
"""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_STATUS_ANNOTATION = re.compile(r"\(\s*set-info\s+:status\s+\w+\s*\)")
_LAST_QUERY = re.compile(r"(?<=\(check-sat\))\s*(?:\(exit\)\s*)?\Z")

Execute = Callable[[str], None]
"""Runs commands, and prints their responses."""


class CommandError(Exception):
    """Holds the responses, one of which is an error."""


def start_z3(script: str) -> Execute:
    import z3

    def execute(commands: str) -> None:
        try:
            print(z3.Z3_eval_smtlib2_string(z3.main_ctx().ref(), commands), end="", flush=True)
        except z3.Z3Exception as error:
            raise CommandError(
                error.value.decode() if isinstance(error.value, bytes) else error.value
            ) from None

    return execute


def start_cvc5(script: str) -> Execute:
    import cvc5

    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("incremental", str(script.count("check-sat") > 1 or "(push" in script).lower())
    parser = cvc5.InputParser(solver)

    def execute(commands: str) -> None:
        parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, commands, "script")
        while not (command := parser.nextCommand()).isNull() and command.getCommandName() != "exit":
            response = command.invoke(solver, parser.getSymbolManager())
            if commands == "(get-model)" and response.startswith("(error"):
                raise CommandError(response)
            print(response, end="", flush=True)

    return execute


def start_bitwuzla(script: str) -> Execute:
    import bitwuzla

    parser = bitwuzla.Parser(bitwuzla.TermManager(), bitwuzla.Options())
    return lambda commands: parser.parse(commands, False, False)


def main() -> None:
    name, path, *options = sys.argv[1:]
    # A solver that disagrees with the annotation would abort, which would hide its answer.
    script = _STATUS_ANNOTATION.sub("", Path(path).read_text(errors="replace"))
    adds_model = bool("--model" in options and _LAST_QUERY.search(script))
    if adds_model:
        script = "(set-option :produce-models true)" + _LAST_QUERY.sub("", script)
    try:
        execute = {"z3": start_z3, "cvc5": start_cvc5, "bitwuzla": start_bitwuzla}[name](script)
        execute(script)
    except CommandError as error:
        sys.exit(str(error).strip())
    except Exception as error:  # Each package has its own error types.
        sys.exit(f'(error "{error}")')
    if adds_model:
        with suppress(Exception):  # Only `sat` has a model.
            execute("(get-model)")


if __name__ == "__main__":
    main()
