"""botocore's data, as the platform's layer holds it."""

import shutil
from pathlib import Path

import botocore.session
import pytest
from botocore.loaders import Loader

from skillyard_infra.bundling.archives import files_under
from skillyard_infra.bundling.packages import trim_botocore

KEPT = ("s3", "stepfunctions")  # the second goes by another name among the endpoints


@pytest.fixture
def installed(tmp_path):
    """A part of the data, and the folder of which its files are hard links, as they are of uv's cache."""
    cache, data = tmp_path / "cache", tmp_path / "botocore/data"
    for service in (*KEPT, "sqs"):
        shutil.copytree(Path(Loader.BUILTIN_DATA_PATH, service), cache / service)
    for path in Path(Loader.BUILTIN_DATA_PATH).glob("*.json"):
        shutil.copy(path, cache)
    shutil.copytree(cache, data, copy_function=lambda source, target: Path(target).hardlink_to(source))
    return data, cache


def test_trimming_changes_no_file_that_the_installer_shares(installed, tmp_path):
    _, cache = installed
    before = {name: path.read_bytes() for name, path in files_under(cache).items()}
    trim_botocore(tmp_path, KEPT)
    assert [name for name, content in before.items() if (cache / name).read_bytes() != content] == []


def test_a_kept_service_has_the_same_endpoint_in_every_partition(installed, tmp_path):
    trim_botocore(tmp_path, KEPT)
    whole, trimmed = botocore.session.get_session(), botocore.session.get_session()
    trimmed.register_component("data_loader", Loader([str(installed[0])], include_default_search_paths=False))
    assert trimmed.get_available_services() == list(KEPT)
    for service in KEPT:
        assert trimmed.get_available_regions(service) == whole.get_available_regions(service)
        for region in ("us-east-1", "cn-north-1", "us-gov-west-1"):
            assert len({each.create_client(service, region).meta.endpoint_url for each in (whole, trimmed)}) == 1
