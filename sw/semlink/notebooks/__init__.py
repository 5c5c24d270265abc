"""The tutorial notebooks, which `pynq get-notebooks semlink` delivers."""
