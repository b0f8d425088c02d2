"""The scheduler: pure functions of pools, policies, rollouts and the time."""
