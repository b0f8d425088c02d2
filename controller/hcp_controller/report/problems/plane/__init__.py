"""The checks of one control plane's parts. `planes` orders them, and joins each effect to its cause."""
