"""An assessment's run: a new calibration, its drift, and the gates that decide whether it goes live."""
