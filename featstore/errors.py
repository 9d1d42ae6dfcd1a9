"""The errors that featstore raises on purpose. Each message says what is wrong and what to do."""


class FeatstoreError(Exception):
    """A problem with the input or the store that the user can put right."""


class UsageError(FeatstoreError, ValueError):
    """An argument or option that is wrong whatever the data. The CLI exits with status 2."""
