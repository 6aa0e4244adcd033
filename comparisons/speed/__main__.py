"""Time and peak memory of every call and command, and ratios to peers from the same run."""

from ..runner import run_parts
from .calls import columns, families, levels, others, personalized_rows, shift_rows
from .commands import commands, large_commands
from .ratios import first_fits, linear, personalized


def main(arguments: list[str] | None = None) -> None:
    against_peers = [personalized, linear, first_fits, commands]
    growth = [shift_rows, personalized_rows, columns, levels, families, others, large_commands]
    run_parts(__doc__, against_peers + growth, arguments)


if __name__ == "__main__":
    main()
