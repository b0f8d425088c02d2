"""When a rollout for a shared input may start: quiet periods, windows, waves and slots."""
