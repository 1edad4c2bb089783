"""Runs on disk: named systems, "load, resume or train", checkpoints, and making results/."""
