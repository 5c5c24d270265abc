"""Virtual devices: a PYNQ-Z2 around the Verilated overlay, and an ADALM-Pluto."""
