"""Release metadata and registry overrides."""
