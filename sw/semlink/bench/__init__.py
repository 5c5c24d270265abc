"""`semlink bench`: how fast each stage and each feature is on this computer."""
