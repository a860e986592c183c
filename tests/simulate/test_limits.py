"""The memory guard sees every limit that the system sets."""

import psutil
import pytest

from replica import InputError, random_patterns
from replica.simulate import limits


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/slurm/job/step\n", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": "300000000"}),
        ("5:cpu:/\n4:memory:/slurm/job\n0::/\n", {"memory/slurm/memory.limit_in_bytes": "300000000"}),
        ("4:memory:/docker/outside\n", {"memory/memory.limit_in_bytes": "300000000"}),
    ],
    ids=["nested", "version 1", "container"],
)
def test_a_control_group_limits_the_memory(tmp_path, monkeypatch, membership, files):
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    with pytest.raises(InputError, match=r"there is 0\.3"):
        random_patterns(n=20_001, alpha=0.6)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="the system has no such limit")
def test_ulimit_limits_each_process_and_not_their_sum():
    process = psutil.Process()
    before, held = process.rlimit(psutil.RLIMIT_AS), process.memory_info()
    process.rlimit(psutil.RLIMIT_AS, (held.vms + 10**8, before[1]))
    try:
        with pytest.raises(InputError, match="GB of memory"):
            limits.check_memory(held.rss + 10**8)
        limits.check_memory(held.rss - limits.INTERPRETER, processes=2)
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)
