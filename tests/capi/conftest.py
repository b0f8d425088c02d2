from tests.cli.commands import commands  # noqa: F401
