"""Links, drives and friction from motion and torque, with honest doubt about each."""
