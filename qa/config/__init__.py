"""From settings and presets to a `TrainConfig`, and the manifests that store one."""
