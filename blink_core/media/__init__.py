"""Decoding of images and video, and frame numbering."""
