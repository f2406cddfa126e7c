from skipcast.core.errors import SkipcastError


class NotFoundError(SkipcastError):
    """The HTTP layer maps this error to status 404."""


def require_resource[T](value: T | None, resource_name: str) -> T:
    """Return `value`. If `value` is None, raise NotFoundError for the resource type `resource_name`."""
    if value is None:
        raise NotFoundError(f"The requested {resource_name} was not found.")
    return value
