"""What a cluster stores for us: the state's format, fingerprints and names. No policy lives here."""
