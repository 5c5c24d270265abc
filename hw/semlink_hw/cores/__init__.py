"""The overlay's two cores in Amaranth, apart from FINN's encoder and the polar decoder in them."""
