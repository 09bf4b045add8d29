"""Real Dask clusters of worker processes on 127.0.0.1, each with a folder of its own."""

import cloudpickle
import pytest


@pytest.fixture(scope="session")
def start():
    from distributed import LocalCluster

    def start(folder, workers, **settings):
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=str(folder),
            **settings,
        )

    return start


@pytest.fixture(scope="module")
def client(start, tmp_path_factory):
    from distributed import Client

    with start(tmp_path_factory.mktemp("dask"), 2) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def by_value(request):
    """Dask's workers cannot import a test module, so its functions travel as a script's do."""
    cloudpickle.register_pickle_by_value(request.module)
    yield
    cloudpickle.unregister_pickle_by_value(request.module)
