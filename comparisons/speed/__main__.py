"""Time and peak memory of every call and command, and ratios to peers from the same run."""

from ..runner import publish, study_parser
from . import calls, ratios


def main(argv: list[str] | None = None) -> None:
    parts = {"ratios": ratios.ratios, "calls": calls.calls, "commands": calls.commands}
    parser = study_parser(__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts), help="(default: all)")
    args = parser.parse_args(argv)
    for name in args.parts or parts:
        publish(parts[name](args.quick), f"speed-{name}", args.out)


if __name__ == "__main__":
    main()
