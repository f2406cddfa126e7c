"""The number of CPU cores available to this process."""

import os
from collections.abc import Iterator
from pathlib import Path


def get_cpu_count(root_directory: Path = Path("/")) -> int:
    """Return the lesser of the affinity mask's size and the cgroup CPU quota."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = filter(None, map(_read_quota, _iter_cgroups(root_directory)))
    return max(1, int(min([core_count, *quotas])))  # Round down: throttled excess threads block the others.


def _iter_cgroups(root_directory: Path) -> Iterator[Path]:
    """Yield this process's CPU cgroups and their ancestors, any of which may set the quota."""
    for line in _read_text_or_empty(root_directory / "proc/self/cgroup").splitlines():
        _, controllers, cgroup_name = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            cgroup = Path(cgroup_name.lstrip("/"))
            yield from (
                root_directory / "sys/fs/cgroup" / controllers / ancestor for ancestor in (cgroup, *cgroup.parents)
            )


def _read_quota(cgroup: Path) -> float | None:
    v2_quota_text = _read_text_or_empty(cgroup / "cpu.max")
    v1_quota_text = " ".join(_read_text_or_empty(cgroup / name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
    match (v2_quota_text or v1_quota_text).split():
        case [quota, period] if quota.isdigit():
            return int(quota) / int(period)
    return None


def _read_text_or_empty(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
