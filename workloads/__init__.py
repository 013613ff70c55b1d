"""The stream programs and the devices that they run on: all that runs inside the traced process."""
