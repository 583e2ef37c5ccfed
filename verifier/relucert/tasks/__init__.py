"""What users ask for. Each task hands its queries to the runner."""
