"""The HAProxy that carries TLS by SNI to the Services of one control plane."""
