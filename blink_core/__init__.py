"""Eye-blink corpora in one eye-wise HDF5 format. Nothing here depends on Dagster."""
