"""The `toolguard` command: Django's management commands, with every expected failure as one line."""

import os
import sys
from importlib.metadata import version
from typing import NoReturn

from django.core.exceptions import ImproperlyConfigured
from django.core.management import ManagementUtility, get_commands, load_command_class
from django.db import InterfaceError, OperationalError

from toolguard_web.server import memory

_JUDGES = {"gate", "replay", "differential"}  # for these, 1 means that a limit is broken


def _fail(message: str, arguments: list[str]) -> NoReturn:
    print(f"toolguard: {message}", file=sys.stderr)
    sys.exit(2 if _JUDGES.intersection(arguments[:1]) else 1)


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "toolguard_web.settings")
    # The matrices are small. More threads only spin, at a third of all the processor time of evaluation.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    memory.collect_rarely()
    arguments = sys.argv[1:]
    try:
        if arguments == ["--version"]:
            print(version("toolguard-server"))
            return
        import django

        django.setup()
        if arguments in ([], ["help"], ["--help"], ["-h"]):
            print("usage: toolguard COMMAND [--help]\n")
            for name in sorted(name for name, app in get_commands().items() if app == __package__):
                print(f"  {name:<14}{load_command_class(__package__, name).help}")
            print("\nDjango's own commands work too; `toolguard help --commands` lists them.")
            return
        ManagementUtility(["toolguard", *arguments]).execute()
    except ImproperlyConfigured as error:
        _fail(str(error), arguments)
    except (OperationalError, InterfaceError) as error:
        _fail(f"the database cannot be used: {str(error).splitlines()[0]}", arguments)
    except KeyboardInterrupt:
        sys.exit(130)
