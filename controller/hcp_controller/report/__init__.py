"""What the commands know of a fleet, as data. Printing it is for `cli`."""
