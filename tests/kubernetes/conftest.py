import pytest

from support.kubelet import Kubelet
from support.kubernetes import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def kubelet(cluster, site):
    site.configure(eval=cluster.settings(site))
    kubelet = Kubelet(cluster, site.folder / "claim")
    yield kubelet
    kubelet.close()
