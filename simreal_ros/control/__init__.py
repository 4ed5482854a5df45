"""The control loop and its parts: reference, estimator and adaptive law."""
