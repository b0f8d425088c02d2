"""Workloads of a control plane, and the ControlPlaneComponents that report on them."""
