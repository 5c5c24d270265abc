"""The trained bundles that ship with semlink: one folder each, data only."""
