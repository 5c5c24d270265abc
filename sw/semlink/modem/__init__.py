"""An OFDM burst modem in NumPy: bursts to samples, and samples to arrivals."""
