"""Patterns as the factors: their instances, their belief propagation, their walkers and their schedules."""
