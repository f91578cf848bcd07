import pytest

from engine.problems.expected import read_expected_answers
from engine.protocol.enums import Status
from engine.protocol.errors import InputError
from engine.protocol.jobs import ExpectedAnswer

INSTANCES = ["/data/x/a.cnf.xz", "/data/x/b.cnf", "/data/y/b.cnf"]


def read_answers(tmp_path, text):
    (path := tmp_path / "answers.csv").write_text(text, newline="")
    return read_expected_answers(path, INSTANCES)


@pytest.mark.parametrize(
    "text",
    [
        "file,answer,kissat_s\na.cnf.xz,sat,>6\ny/b.cnf,unsat,1\nx/b.cnf,,2\nother.cnf,sat,3\n",
        "a,SAT\n/data/y/b.cnf,UNSATISFIABLE\n",
        "\ufeffKnown answers\r\n\r\nResult;Instance\r\nsat;a.cnf\r\n;\r\nunsat;y\\b.cnf\r\n",
        'instance\tstatus\n"a.cnf"\t sat\n# comment\n./y/b\tinfeasible',
    ],
)
def test_spellings_of_one_file(tmp_path, text):
    expected = {INSTANCES[0]: ExpectedAnswer(Status.SAT), INSTANCES[2]: ExpectedAnswer(Status.UNSAT)}
    assert read_answers(tmp_path, text) == expected


def test_objectives_keep_their_precision(tmp_path):
    answers = read_answers(tmp_path, f"file,best_cost,proved\na,{2**63 + 1},no\nx/b,-1.25,yes\n")
    assert list(answers.values()) == [
        ExpectedAnswer(Status.SAT, 2**63 + 1, 0, is_proved=False),
        ExpectedAnswer(Status.SAT, -1.25, 0.005),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a header"),
        ("file,answer\nc.cnf,sat\n", "none of its 1 rows"),
        ("file,answer\nb.cnf,sat\n", "line 2: b.cnf may be"),
        ("file,answer\na,sat\na,unsat\n", "line 3: an earlier line"),
        ("file,answer\na,maybe\n", "line 2: 'maybe' is not"),
        ("file;cost\na;1,5\n", "line 2: '1,5' is not"),
        ("file,cost\na,1,5\n", "line 2: too many values"),
    ],
)
def test_errors_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_answers(tmp_path, text)
