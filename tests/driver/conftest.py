import pytest


@pytest.fixture(autouse=True)
def _openmdao_files_in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENMDAO_WORKDIR", str(tmp_path))
