"""The parts of HyperShift's API that the controller reads."""
