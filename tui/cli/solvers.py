"""Prints what can race on this machine."""

from collections.abc import Sequence

from engine.app.solver_listing import KindListing
from tui.cli.streams import print_json, print_line
from tui.cli.tables import TableColumn, print_table


def print_solver_listings(listings: Sequence[KindListing], as_json: bool) -> None:
    if as_json:
        for listing in listings:
            print_json(listing)
        return
    columns = [
        TableColumn(header, gap=2) for header in ("formats", "races by default", "presets for --solver")
    ]
    cells = ((listing.formats, listing.solvers, listing.presets) for listing in listings)
    print_table(columns, [[" ".join(names) or "-" for names in row] for row in cells])
    missing = {(", ".join(listing.missing), listing.install): None for listing in listings if listing.missing}
    for names, command in missing:
        print_line(f"To add {names}, run in solvetop's clone: {command}")
