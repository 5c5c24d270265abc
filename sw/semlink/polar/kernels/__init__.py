"""The compiled decoders. Their modules import numba, so they are loaded only when needed."""
