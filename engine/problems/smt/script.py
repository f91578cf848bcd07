"""An SMT-LIB script: its commands, its logic, and counts of its operators."""

import math
import mmap
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.problems.file_problem import FileProblem
from engine.problems.smt.model_check import MAX_CHECKED_BYTES, check_model
from engine.protocol.enums import Status
from engine.protocol.errors import InputError

_COMMAND = re.compile(
    rb';[^\n]*|"[^"]*"|\|[^|]*\|'
    rb"|\(\s*(check-sat(?:-assuming|-using)?|exit|set-logic\s+\w+|set-info\s+:status\s+\w+)(?![^\s()])"
)
_OPERATOR = re.compile(rb"\(([^\s()]+)")
_SAMPLED_BYTES = 2**21
"""Operators are counted in this much of the script."""
_OPERATOR_GROUPS = {
    "declarations": "declare-fun declare-const define-fun",
    "assertions": "assert",
    "conjunctions": "and",
    "disjunctions": "or => xor",
    "conditionals": "ite",
    "bindings": "let",
    "equalities": "= distinct",
    "inequalities": "< <= > >=",
    "sums": "+ -",
    "products": "* / div mod",
    "quantifiers": "forall exists",
    "bit_vector_sums": "bvadd bvsub bvneg",
    "bit_vector_products": "bvmul bvudiv bvsdiv bvurem bvsrem bvsmod",
    "bitwise": "bvand bvor bvxor bvnot bvshl bvlshr bvashr concat",
    "array_accesses": "select store",
}
_THEORY_PATTERNS = {
    "arithmetic": r"[LN]I?R?A$|[IR]DL$",
    "bit vectors": "BV",
    "floating point": "FP",
    "functions": "UF",
    "arrays": "^(QF_)?A(?!LL)",
    "strings": "^(QF_)?S",
    "datatypes": "DT",
}


@dataclass(kw_only=True)
class SmtProblem(FileProblem):
    kind = "smt"
    solution_type = str

    query_count: int | None = 1
    expected_status: Status | None = None
    logic: str = ""
    operator_counts: dict[str, int] = field(default_factory=dict)
    generated_text: str = ""

    @property
    def is_cheap_to_check(self) -> bool:
        return self.query_count == 1 and self.byte_count <= MAX_CHECKED_BYTES and self.logic.startswith("QF_")

    def prepare_file(self, directory: Path, stem: str, dialect: str = "") -> Path:
        if not self.generated_text:
            return self.path
        (path := directory / f"{stem}.smt2").write_text(self.generated_text)
        return path

    def try_check_solution(self, solution: Any) -> bool:
        if self.query_count != 1 or self.byte_count > MAX_CHECKED_BYTES:
            return False
        return check_model(self.generated_text or self.path.read_text(errors="replace"), str(solution))

    @property
    def description(self) -> str:
        return ", ".join(filter(None, (self.logic, super().description)))

    @property
    def traits(self) -> frozenset[str]:
        """The theories that the logic names. In FPLRA, reals only serve to write floating-point constants."""
        theories = {name for name, pattern in _THEORY_PATTERNS.items() if re.search(pattern, self.logic)}
        return frozenset(theories - {"arithmetic"} if "floating point" in theories else theories)

    def compute_builtin_features(self) -> dict[str, float]:
        return (
            super().compute_builtin_features()
            | {name: float(name in self.traits) for name in _THEORY_PATTERNS}
            | {"quantified": float(not self.logic.startswith("QF_"))}
            | {"nonlinear": float(bool(re.search(r"NI?R?A$", self.logic)))}
            | {f"log_{group}": math.log1p(count) for group, count in self.operator_counts.items()}
        )


def parse_script(source: str, content: mmap.mmap | bytes, plain_path: Path) -> SmtProblem:
    commands = [command.decode().split() for command in _COMMAND.findall(content) if command]
    operators = Counter(_OPERATOR.findall(content[:_SAMPLED_BYTES]))
    commands = commands[: [*commands, ["exit"]].index(["exit"])]
    if not (query_count := sum(words[0].startswith("check-sat") for words in commands)):
        raise InputError(f"{source}: not an SMT-LIB script with a (check-sat) command")
    arguments = {words[0]: words[-1] for words in commands}
    stated_status = arguments.get("set-info") if query_count == 1 else None
    return SmtProblem(
        path=plain_path,
        format="smt2",
        has_objective=False,
        byte_count=len(content),
        query_count=query_count,
        expected_status=Status(stated_status) if stated_status in ("sat", "unsat") else None,
        logic=arguments.get("set-logic", ""),
        operator_counts={
            group: sum(operators[name.encode()] for name in names.split())
            for group, names in _OPERATOR_GROUPS.items()
        },
    )
