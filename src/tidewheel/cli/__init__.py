"""The `tidewheel` command. Only click is imported until a subcommand is chosen."""

import sys

import click

from tidewheel.cli.old_spellings import modernise
from tidewheel.cli.output import printable
from tidewheel.cli.table import tidewheel
from tidewheel.model.errors import UserError

_INTERRUPTED = 130


def main() -> None:
    sys.exit(run(sys.argv[1:]))


def run(args: list[str]) -> int:
    """Run a command line and return its exit code. Whatever the user can put right is one line."""
    try:
        code = tidewheel.main(modernise(args), "tidewheel", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "tidewheel"
        return _fail(f"{error.format_message()} See `{path} --help`.", error.exit_code)
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort:
        return _INTERRUPTED
    except Exception as error:
        from tidewheel.settings import SettingsError

        is_about_a_file = isinstance(error, OSError) and error.filename
        if not (isinstance(error, UserError | SettingsError) or is_about_a_file):
            raise
        return _fail(str(error), 1)
    return code or 0


def _fail(message: str, code: int) -> int:
    click.echo(f"Error: {printable(' '.join(message.splitlines()))}", err=True)
    return code
