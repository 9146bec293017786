"""From a camera's clock to that of the computer which stamps its packets."""

JUMP_US = 1_000_000  # a larger disagreement is not drift
MAX_DELAY_US = 60_000_000
ROUND_US, ROUND_PACKETS = 2_000_000, 5
SLEW = 0.01  # the share by which the camera's time may be stretched, to mend drift


class HostClock:
    """Follows what must be added to a camera's times to get the computer's.

    A packet is stamped after some delay, so the offset is judged by the promptest packets of each round of
    two seconds. It moves gradually, which keeps events in order, unless one of the clocks has jumped.
    An error within `slack_us` is left alone. `wrap_us` is the period of a camera clock that may have
    wrapped unseen while packets were lost.
    """

    def __init__(self, slack_us: int = 0, wrap_us: int | None = None) -> None:
        self._slack_us, self._wrap_us = slack_us, wrap_us
        self._last: tuple[int, int] | None = None  # the camera's time, and its stamp
        self._offset_us = self._owed_us = 0.0
        self._round_start_us = 0
        self._measured_us: list[int] = []  # the offsets of this round's packets

    def offset_us(self, camera_us: int, host_us: int) -> int:
        """Take a packet's time on both clocks, and give the offset for its events."""
        last, self._last = self._last, (camera_us, host_us)
        measured_us = host_us - camera_us
        error_us = measured_us - self._offset_us
        if last is None:
            self._set(measured_us, host_us)
        elif abs(error_us) > JUMP_US and host_us != last[1]:  # some drivers leave all stamps at 0
            wraps_us = round(error_us / self._wrap_us) * self._wrap_us if self._wrap_us else 0
            if abs(error_us - wraps_us) <= JUMP_US:
                self._set(self._offset_us + wraps_us, host_us)
            elif abs(camera_us - last[0]) > JUMP_US or abs(error_us) > MAX_DELAY_US:
                self._set(measured_us, host_us)
        elif self._owed_us:
            most_us = SLEW * max(camera_us - last[0], 0)
            paid_us = min(max(self._owed_us, -most_us), most_us)
            self._offset_us, self._owed_us = self._offset_us + paid_us, self._owed_us - paid_us
        if last is None or host_us != last[1]:
            self._judge(measured_us, host_us)
        return round(self._offset_us)

    def _judge(self, measured_us: int, host_us: int) -> None:
        self._measured_us.append(measured_us)
        if abs(host_us - self._round_start_us) >= ROUND_US and len(self._measured_us) >= ROUND_PACKETS:
            error_us = sorted(self._measured_us)[1] - self._offset_us  # the very lowest may be a faulty stamp
            jumped = abs(error_us) > JUMP_US
            self._set(self._offset_us + error_us * jumped, host_us)
            self._owed_us = error_us if abs(error_us) > self._slack_us and not jumped else 0.0

    def _set(self, offset_us: float, host_us: int) -> None:
        self._offset_us, self._owed_us = offset_us, 0.0
        self._round_start_us, self._measured_us = host_us, []
