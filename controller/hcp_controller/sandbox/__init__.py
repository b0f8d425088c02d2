"""An embedded API server, stand-ins for the outside world, and the demo."""
