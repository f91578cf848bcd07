"""Tables on stdout."""

from tui.cli.tables import TableColumn, print_table


def test_rows_are_aligned_escaped_and_never_wrapped(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "20")
    long_text = "word " * 100 + "end"
    columns = [
        TableColumn("name"),
        TableColumn("time", 6, is_right_aligned=True, gap=2),
        TableColumn("title"),
    ]
    print_table(columns, [("[red]a[/]", "1s", "\x1b[2J\n:smile:"), ("日本", "20ms", long_text), ("", "", "")])
    assert capsys.readouterr().out.splitlines() == [
        "name        time  title",
        r"[red]a[/]     1s  \x1b[2J\n:smile:",
        f"日本        20ms  {long_text}",
        "",
    ]
