"""The arm as the controller knows it: rigid bodies, drives, payload and corrector."""
