"""What is wrong with a fleet, why, and what to do. `status`, `why` and `doctor` are three views of it."""
