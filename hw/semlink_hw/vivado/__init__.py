"""From the overlay's RTL to a bitstream: a folder that Vivado builds with no help from Python."""
