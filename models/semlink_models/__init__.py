"""Networks, training recipes and the export of bundles. `docs/models.md` is the guide."""

import warnings

# Brevitas says this on import, of a feature for language models.
warnings.filterwarnings("ignore", "fast_hadamard_transform package not found")
