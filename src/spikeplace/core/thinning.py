"""Keeping a few evenly spaced items of a stream whose length is not known in advance."""


class Thinned[T]:
    """Items by their number in the stream. Whenever there are over `limit`, every other one is dropped."""

    def __init__(self, limit: int) -> None:
        self.items: dict[int, T] = {}
        self._limit, self._stride = limit, 1

    def wants(self, number: int) -> bool:
        return number % self._stride == 0

    def offer(self, number: int, item: T) -> None:
        if self.wants(number):
            self.items[number] = item
        if len(self.items) > self._limit:
            self._stride *= 2
            self.items = {n: kept for n, kept in self.items.items() if self.wants(n)}
