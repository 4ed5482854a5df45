"""Monitors, the safety state machine, and the fallback that brakes and holds."""
