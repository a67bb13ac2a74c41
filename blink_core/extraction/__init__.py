"""The per-recording stages: parse, crop, infer and label. None of them depends on the window."""
