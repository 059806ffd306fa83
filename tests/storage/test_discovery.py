import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

from coview.lab.services.process import wait_until
from coview.runtime.settings import RedisSettings
from coview.storage.discovery import announce, has_servers, wait_for_places
from coview.storage.locations import place_at
from tests.support.catalogue import export_of, homes, store_of


def test_a_consumer_waits_for_a_store_that_is_named_and_that_it_can_read(
    redis_server, tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    settings, stop = RedisSettings(redis=redis_server.url), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            places = pool.submit(wait_for_places, settings, stop)
            wait_until(lambda: "no server" in caplog.text, "a warning")
            assert not has_servers(settings)
            announce(settings, place_at("store"), place_at("s3://key:secret@log/strips"), stop)
            wait_until(lambda: "holds nothing" in caplog.text, "another warning")
            assert has_servers(settings)
            assert not has_servers(settings.replace(region="mistyped"))
            with patch("coview.storage.discovery.Store", side_effect=PermissionError("not ours")):
                wait_until(lambda: "not ours" in caplog.text, "a third warning")
            store_of(tmp_path / "store", export_of(homes(3)))
            assert places.result(60) == {
                "store": str(tmp_path / "store"),
                "strip_log": "s3://log/strips",
            }
        finally:
            stop.set()
