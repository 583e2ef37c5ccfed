"""Many numbered queries of any kind: workers, time limits, resuming and progress."""
