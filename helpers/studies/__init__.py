"""Questions put to finished runs: ablations, alignment, errors, length, search and time."""
