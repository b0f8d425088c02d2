"""What a declared change does to its targets, and how that is taken back."""
