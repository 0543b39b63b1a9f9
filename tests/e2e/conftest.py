import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, with none of the variables that gtrace reads."""
    monkeypatch.chdir(tmp_path)
    for name in ("RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID", "CUDA_VISIBLE_DEVICES", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
