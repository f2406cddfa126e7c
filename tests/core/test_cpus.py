import os

import pytest

from skipcast.core.cpus import get_cpu_count


@pytest.fixture(autouse=True)
def eight_core_affinity(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)


def write_cgroup_tree(root_directory, proc_cgroup_text, file_contents):
    for relative_path, text in {"proc/self/cgroup": proc_cgroup_text, **file_contents}.items():
        path = root_directory / (
            relative_path if relative_path.startswith("proc") else f"sys/fs/cgroup/{relative_path}"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return root_directory


def test_uses_affinity_without_cgroups(tmp_path):
    assert get_cpu_count(tmp_path) == 8


@pytest.mark.parametrize(("quota", "expected_count"), [("max", 8), (250_000, 2), (50_000, 1), (1_600_000, 8)])
def test_applies_cgroup_v2_quota(tmp_path, quota, expected_count):
    assert get_cpu_count(write_cgroup_tree(tmp_path, "0::/", {"cpu.max": f"{quota} 100000"})) == expected_count


@pytest.mark.parametrize(("quota", "expected_count"), [(-1, 8), (300_000, 3)])
def test_applies_cgroup_v1_quota_when_only_own_cgroup_is_mounted(tmp_path, quota, expected_count):
    file_contents = {"cpu,cpuacct/cpu.cfs_quota_us": quota, "cpu,cpuacct/cpu.cfs_period_us": 100_000}
    assert (
        get_cpu_count(write_cgroup_tree(tmp_path, "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a", file_contents))
        == expected_count
    )


def test_uses_lowest_quota_among_ancestor_cgroups(tmp_path):
    file_contents = {"services/cpu.max": "200000 100000", "services/skipcast/cpu.max": "400000 100000"}
    assert get_cpu_count(write_cgroup_tree(tmp_path, "0::/services/skipcast", file_contents)) == 2
