"""The parts of `preview`: what `plan` says of pools, bundles, platforms and new objects."""
