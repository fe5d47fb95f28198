"""What Sluice raises. Trouble with files is an OSError, and with memory a MemoryError."""


class Error(ValueError):
    """An argument or an input cannot be used."""


class CorruptFileError(Error):
    """A file's contents break its format."""


class GPUError(RuntimeError):
    """The GPU that was asked for is missing, unusable or full."""


class InternalError(RuntimeError):
    """A fault in Sluice, or in memory that it was lent. The message holds the Go stack."""


class DataWarning(UserWarning):
    """Something in the data was lost or left out, or needs a look."""
