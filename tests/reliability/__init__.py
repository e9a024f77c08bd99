"""Kills, load, limits and fuzzing. benchmarks/endurance.py runs the same at full length."""
