"""The Dagster definitions and the `blink` command, on top of `blink_core`."""
