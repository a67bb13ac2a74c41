"""Small raw trees in each corpus's own layout, for the demo, the tests and the benchmarks."""
