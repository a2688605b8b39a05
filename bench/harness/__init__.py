"""What the benchmarks share: processes, the load generator, the targets and the tables."""
