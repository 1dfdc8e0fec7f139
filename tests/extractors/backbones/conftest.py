import shutil

import pytest
import torch


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Also deletes the test's files at once, since pytest would keep gigabytes of weights."""
    monkeypatch.setenv("VIDCAP_HOME", str(tmp_path / "home"))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
    shutil.rmtree(tmp_path, ignore_errors=True)
