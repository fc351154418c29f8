"""How many seeds the randomised tests of the log run."""

import os


def seeds(default):
    """Return the seeds to run. `TRIMEMORY_SEEDS=300` asks for that many in place of the default."""
    return range(int(os.environ.get("TRIMEMORY_SEEDS", default)))
