"""Counting the messages that were published and never arrived."""


class LossCounter:
    """Finds the gaps in DDS sequence numbers, which each publisher of a topic counts by itself.

    rclpy does not say who sent a message, so it is put down to the publisher whose last number
    lies closest below its own.
    """

    def __init__(self, publishers: int) -> None:
        self.lost = 0
        self._publishers = publishers
        self._last: list[int] = []

    def see(self, number: int) -> None:
        """Take the sequence number of a message that has arrived."""
        before = max((last for last in self._last if last < number), default=None)
        from_another = before != number - 1 and len(self._last) < self._publishers
        if before is not None and not from_another:
            self._last.remove(before)
            self.lost += number - before - 1
        self._last.append(number)
