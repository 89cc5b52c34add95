"""Runs and inspects the product and real programs. The benchmarks and scripts use it too."""
