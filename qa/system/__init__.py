"""Files, errors, the terminal and the device."""
