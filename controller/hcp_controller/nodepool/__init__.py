"""NodePools: their inputs, rollouts, Secrets and machines."""
