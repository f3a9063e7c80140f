"""The executor on a Dask cluster that the test starts."""

import os
import socket
import sys

import psutil
import pytest

from lmmcheck import InputError, simulate
from lmmcheck.errors import WorkerCrashError
from lmmcheck.parallel import dask_executor, get_software_versions
from study_tables import DESIGN, MIXED, OLS, build_study_table


@pytest.fixture
def unused_address():
    """The port is bound, so no other process can listen on it."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"


def test_cluster_gives_the_same_numbers_when_a_worker_is_killed(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    table = build_study_table(
        design=DESIGN | {"id": {"units": 850}}, methods={"ols": OLS, "mixed": MIXED}
    )
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", local_directory=tmp_path, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        worker = psutil.Process(next(iter(client.run(os.getpid).values())))

        def kill_worker(completed_count, _):
            if completed_count == 1_000:
                worker.kill()

        address = cluster.scheduler_address
        result = simulate(table, 4_000, scheduler=address, progress=kill_worker)

        assert not worker.is_running()
        assert result.to_dict() == simulate(table, 4_000, jobs=1).to_dict()

        versions = get_software_versions() | {"NumPy": "1.0"}
        monkeypatch.setattr(dask_executor, "get_software_versions", lambda: versions)
        with pytest.raises(InputError, match=r"A worker has NumPy .* this machine 1\.0"):
            simulate(table, 10, scheduler=address)

        monkeypatch.setattr(dask_executor, "NO_WORKERS_TIMEOUT_SECONDS", 1)
        cluster.scale(0)
        while client.nthreads():
            pass
        with pytest.raises(WorkerCrashError, match="no workers"):
            simulate(table, 10, scheduler=address)


def test_unreachable_scheduler_is_an_input_error(unused_address, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.2)

    with pytest.raises(InputError, match="Cannot connect to a Dask scheduler"):
        simulate(build_study_table(), scheduler=unused_address)


def test_scheduler_without_dask_names_the_package_to_install(unused_address, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)

    with pytest.raises(InputError, match="pip install distributed"):
        simulate(build_study_table(), scheduler=unused_address)
