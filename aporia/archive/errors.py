"""What can go wrong with an archive. Each message is for the user."""


class ArchiveError(Exception):
    pass


class ArchiveNotWritten(ArchiveError):
    """Nothing was left behind, and nothing that was there has changed."""


class ArchiveDamaged(ArchiveError):
    """The folder is not a whole archive."""


class ArchiveTooNew(ArchiveDamaged):
    """The archive is in a format that only a later release can read."""


class ArchivesIncomparable(ArchiveError):
    """The archives are not of the same model."""
