"""Many queries: worker processes, time limits and the run folder."""
