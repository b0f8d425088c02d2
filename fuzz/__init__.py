"""Coverage-guided fuzzing of our own parsers; docs/limits.md says how to run it."""
