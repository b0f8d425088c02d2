"""Rolls pools that stock HyperShift manages, through inputs that it honours."""
