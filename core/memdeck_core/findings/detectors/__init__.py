"""The detectors, grouped by topic. `findings.scan.DETECTORS` lists those that run."""
