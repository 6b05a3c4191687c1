"""What a job says of its settings, apart from the errors of its files."""


class SettingsError(ValueError):
    """The settings of a job do not go together, whatever its files hold."""


class JobWarning(UserWarning):
    """A job's result is right, but may not be what was expected."""
