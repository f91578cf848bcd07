"""The MPS and LP readers, which are HiGHS's."""

import re
from pathlib import Path

import highspy
import numpy as np

from engine.problems.base import ReadOptions
from engine.problems.file_problem import map_file
from engine.problems.linear import LinearModel
from engine.problems.mip.problem import Mip
from engine.protocol.errors import InputError

_FIRST_SECTION = {
    "mps": re.compile(rb"^\s*ROWS\b", re.MULTILINE | re.IGNORECASE),
    "lp": re.compile(rb"^\s*(?:min|max|subject|such|st\b|s\.t\.)", re.MULTILINE | re.IGNORECASE),
}
_MAXIMISATION = {
    "mps": re.compile(rb"^\s*OBJSENSE\s+MAX", re.MULTILINE | re.IGNORECASE),
    "lp": re.compile(rb"^\s*max(?:imi[sz]e|imum)?\b(?!\s*:\s*\S+.*[<>=])", re.MULTILINE | re.IGNORECASE),
}
_TYPE = highspy.HighsVarType


def read_mip(source: Path, plain_path: Path, format_name: str, options: ReadOptions) -> Mip:
    """A file that HiGHS cannot represent still goes to external solvers, without checking."""
    with map_file(plain_path) as content:
        if not _FIRST_SECTION[format_name].search(content):
            expected = "a ROWS section" if format_name == "mps" else "a Minimize or Maximize section"
            raise InputError(f"{source}: not an {format_name.upper()} file (it lacks {expected})")
        is_maximisation = bool(_MAXIMISATION[format_name].search(content))
    highs, model = highspy.Highs(), None
    highs.setOptionValue("output_flag", False)
    if highs.readModel(str(plain_path)) == highspy.HighsStatus.kError or highs.getHessianNumNz():
        options.warn(f"{source}: HiGHS cannot read it as a linear model, so solutions are not checked")
    else:
        lp = highs.getLp()
        model = _convert_model(lp, options.relative_gap)
        is_maximisation = model.is_maximisation
    return Mip(
        path=plain_path,
        format=format_name,
        has_objective=True,
        sense="maximise" if is_maximisation else "minimise",
        byte_count=plain_path.stat().st_size,
        relative_gap=options.relative_gap,
        model=model,
    )


def _convert_model(lp: highspy.HighsLp, relative_gap: float) -> LinearModel:
    types = np.array([int(type_) for type_ in lp.integrality_] or [int(_TYPE.kContinuous)] * lp.num_col_)
    matrix = lp.a_matrix_
    return LinearModel(
        column_names=list(lp.col_names_),
        row_names=list(lp.row_names_) or [str(row + 1) for row in range(lp.num_row_)],
        costs=np.array(lp.col_cost_, float),
        offset=lp.offset_,
        column_lower=np.array(lp.col_lower_, float),
        column_upper=np.array(lp.col_upper_, float),
        is_integer=np.isin(types, [int(_TYPE.kInteger), int(_TYPE.kSemiInteger)]),
        is_semicontinuous=np.isin(types, [int(_TYPE.kSemiContinuous), int(_TYPE.kSemiInteger)]),
        row_lower=np.array(lp.row_lower_, float),
        row_upper=np.array(lp.row_upper_, float),
        rows=np.array(matrix.index_, np.int32),
        columns=np.repeat(np.arange(lp.num_col_, dtype=np.int32), np.diff(matrix.start_)),
        coefficients=np.array(matrix.value_, float),
        is_maximisation=lp.sense_ == highspy.ObjSense.kMaximize,
        relative_gap=relative_gap,
    )
