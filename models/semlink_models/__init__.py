"""Networks, training recipes and the export of bundles."""
