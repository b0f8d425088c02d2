"""Trust bundles as sets of certificates."""
