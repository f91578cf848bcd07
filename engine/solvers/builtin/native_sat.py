"""Loads a formula into a solver of python-sat, whose own interface takes one Python list for each clause.

Kernels call the native functions that its extension module exports, so pyproject.toml pins its version.
"""

import ctypes
from typing import Any

import numpy as np
import pysolvers
from pysat.solvers import Solver

from engine.jit.arrays import Array
from engine.jit.compilation import kernel
from engine.problems.sat.formula import Cnf

_LIBRARY = ctypes.CDLL(pysolvers.__file__)
_AddFunction = ctypes.CFUNCTYPE(None, ctypes.c_ssize_t, ctypes.c_ssize_t)
"""Takes a solver's address, and a literal or the address of a clause."""
_CADICAL_ADD_SYMBOL = "_ZN10CaDiCaL3006Solver3addEi"
_MINISAT_ADD_SYMBOL = "_ZN9Minisat226Solver10addClause_ERNS_3vecINS_3LitEEE"
_SATISFIABLE, _UNSATISFIABLE = 10, 20
_get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_ssize_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def solve_with_kissat(formula: Cnf) -> list[int] | None:
    """Return a model, or None if there is none. This is Kissat's own C interface."""
    address = ctypes.CFUNCTYPE(ctypes.c_ssize_t)(("kissat_init", _LIBRARY))()
    solver = ctypes.c_void_p(address)
    _LIBRARY.kissat_set_option(solver, b"quiet", 1)
    _add_literals(_AddFunction(("kissat_add", _LIBRARY)), address, formula.literals, formula.starts)
    if (code := _LIBRARY.kissat_solve(solver)) == _UNSATISFIABLE:
        return None
    assert code == _SATISFIABLE
    variables = range(1, formula.variable_count + 1)
    return [_LIBRARY.kissat_value(solver, variable) or -variable for variable in variables]


def load_cadical(formula: Cnf) -> Solver:
    solver = Solver(name="cadical300")
    address = _get_capsule_pointer(solver.solver.cadical, None)
    _add_literals(_AddFunction((_CADICAL_ADD_SYMBOL, _LIBRARY)), address, formula.literals, formula.starts)
    return solver


def load_minisat(formula: Cnf) -> Solver:
    solver, last_variable = Solver(name="minisat22"), max(formula.variable_count, 1)
    # A tautology declares the variables.
    solver.add_clause([last_variable, -last_variable])
    address = _get_capsule_pointer(solver.solver.minisat, None)
    literals = 2 * np.abs(formula.literals) + (formula.literals < 0)
    add_clause = _AddFunction((_MINISAT_ADD_SYMBOL, _LIBRARY))
    _add_clauses(add_clause, address, literals, formula.starts, np.zeros(2, np.int64))
    return solver


@kernel
def _add_literals(add_literal: Any, solver: int, literals: Array, starts: Array) -> None:
    for clause in range(len(starts) - 1):
        for position in range(starts[clause], starts[clause + 1]):
            add_literal(solver, literals[position])
        add_literal(solver, 0)


@kernel
def _add_clauses(add_clause: Any, solver: int, literals: Array, starts: Array, vector: Array) -> None:
    """`vector` has the layout of MiniSat's: a pointer, then a 32-bit size and capacity. `literals` change."""
    for clause in range(len(starts) - 1):
        length = starts[clause + 1] - starts[clause]
        vector[0] = np.int64(literals.ctypes.data) + literals.itemsize * starts[clause]
        vector[1] = length << 32 | length
        add_clause(solver, np.int64(vector.ctypes.data))
