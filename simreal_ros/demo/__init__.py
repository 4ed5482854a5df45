"""The whole story on the twin, told through the same nodes and topics as on a robot."""
