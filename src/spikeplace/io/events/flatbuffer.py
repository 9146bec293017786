"""Reading a FlatBuffer's root table, which is all that AEDAT4's header and packets need.

A table starts with the distance back to its index. That holds its own size in bytes, the table's size, and
then where in the table each field lies, or 0 for a field that has its default.
"""

from struct import unpack_from


class Table:
    """That of the FlatBuffer in `buffer[begin:end]`. Damage raises ValueError or struct.error."""

    def __init__(self, buffer: memoryview, begin: int, end: int, identifier: bytes) -> None:
        root, found = unpack_from("<I4s", buffer, begin)
        self.buffer, self._at, self._end = buffer, begin + root, end
        index = self._at - unpack_from("<i", buffer, self._at)[0]
        if found != identifier or not begin <= index < end <= len(buffer):
            raise ValueError(f"no {identifier.decode()} table")
        self._fields = unpack_from(f"<{unpack_from('<H', buffer, index)[0] // 2}H", buffer, index)[2:]

    def number(self, field: int, code: str, default: int = 0) -> int:
        """`code` is its type, as in the `struct` module."""
        at = self._position(field)
        return unpack_from(f"<{code}", self.buffer, at)[0] if at else default

    def span(self, field: int, item_bytes: int = 1) -> tuple[int, int]:
        """Where in `buffer` a vector or a string begins and ends."""
        if not (at := self._position(field)):
            return 0, 0
        begin = at + unpack_from("<I", self.buffer, at)[0] + 4
        end = begin + unpack_from("<I", self.buffer, begin - 4)[0] * item_bytes
        if end > self._end:
            raise ValueError("a vector is cut short")
        return begin, end

    def vector(self, field: int) -> memoryview:
        return self.buffer[slice(*self.span(field))]

    def _position(self, field: int) -> int:
        return self._at + self._fields[field] if field < len(self._fields) and self._fields[field] else 0
