"""What `plan`, `status` and `verify-router` find, as values that print as tables or as JSON."""
