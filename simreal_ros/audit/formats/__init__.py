"""URDF, MJCF and the sidecar YAML, read into a `Robot` with all its defects."""
