"""Checks on several hosts, under Slurm, and of the container files. They are scripts: see docs/hardware.md."""
