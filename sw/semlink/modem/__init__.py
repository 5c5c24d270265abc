"""An OFDM burst modem in NumPy: bursts to samples, and samples to arrivals."""

from semlink.modem.header import LIMITS, check_header
from semlink.modem.mapping import demodulate, modulate
from semlink.modem.receiver import Receiver, receive
from semlink.modem.transmitter import DEFAULT_RMS, transmit, wrap
from semlink.modem.waveform import Overhead, burst_samples, noise_power, overhead, papr_db

__all__ = [
    "DEFAULT_RMS",
    "LIMITS",
    "Overhead",
    "Receiver",
    "burst_samples",
    "check_header",
    "demodulate",
    "modulate",
    "noise_power",
    "overhead",
    "papr_db",
    "receive",
    "transmit",
    "wrap",
]
