"""What both modes share: the phases of a rollout, its gate, and the evidence of what nodes trust."""
