"""Measuring recall: benchmark packs, runs, shadow records, the gate and tuning."""
