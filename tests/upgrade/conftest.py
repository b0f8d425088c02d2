from tests.cli.commands import commands  # noqa: F401
from tests.evidence.site import site  # noqa: F401
