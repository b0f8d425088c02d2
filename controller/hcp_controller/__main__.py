"""`python -m hcp_controller`."""

from hcp_controller.cli.main import main

raise SystemExit(main())
