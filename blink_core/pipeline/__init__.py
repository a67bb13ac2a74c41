"""The stages of a build, and its status."""
