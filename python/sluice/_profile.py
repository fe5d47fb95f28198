"""The profile of a line or an edge."""


class Profile:
    pass


def profile() -> Profile:
    raise NotImplementedError
