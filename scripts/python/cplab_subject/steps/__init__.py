"""Runs a whole training step under CP, judges it against CP 1, and names the cause of a wrong one."""
