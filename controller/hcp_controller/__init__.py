"""A Kubernetes controller for fleets of HyperShift hosted clusters."""
