"""The `ppl-models` command. The numerical stack is imported only once the arguments are read."""

import atexit
import gc
import importlib
import io
import sys

from .messages import each_warning_once, say
from .options import build_parser

GC_THRESHOLD = 1_000_000  # new objects between collections


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the letters of a column's name
        sys.stdout.reconfigure(errors="backslashreplace")
    args = build_parser().parse_args(argv)
    if argv is None:  # the process is ours, and searching its libraries for garbage would take a second
        gc.set_threshold(GC_THRESHOLD)
        atexit.register(gc.freeze)
    try:
        with each_warning_once(vars(args).get("as_given", False)):
            name = args.command if args.command in ("demo", "predict") else "commands"
            module = importlib.import_module(f".{name}", __name__)
            getattr(module, args.command)(args)
    except (ValueError, OSError, MemoryError) as error:
        say(f"error: {' '.join(str(error).split()) or 'out of memory.'}")
        return 1
    except KeyboardInterrupt:
        say("interrupted.")
        return 130
    return 0
