"""How the services of a control plane are exposed."""
