"""Sums of frames, and the series of regions."""


class Sums:
    pass


class Series:
    pass


def sum() -> Sums:
    raise NotImplementedError
