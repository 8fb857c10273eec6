"""The butfor command: the only code that prints or exits."""

import sys
from io import TextIOWrapper

from butfor.cli.commands import app
from butfor.errors import ButforError, NotGenuineError

BAD_INPUT = 2


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        # A name that the terminal cannot spell must not cost the verdict and its exit code.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="butfor")
    except ButforError as error:
        from butfor.cli.terminal import show_error

        show_error(str(error))
        sys.exit(1 if isinstance(error, NotGenuineError) else BAD_INPUT)
    except Exception as error:
        # Python's own exit code for a crash is 1, which a script would take for FAILED.
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(BAD_INPUT)
