"""Hardware: the Amaranth cores, the FINN flow, the overlay and its synthesis."""
