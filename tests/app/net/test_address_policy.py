from ipaddress import ip_address

import pytest

from skipcast.app.net.address_policy import AddressPolicy
from skipcast.core.errors import SkipcastError
from tests.host import FakeHost, make_feed_xml, make_item_xml
from tests.proxy import run_app_in_thread

# These addresses are only passed to `is_address_allowed`. No test connects to them.
NON_PUBLIC_ADDRESSES = """
    127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.7 100.64.0.1 0.0.0.0 224.0.0.1 240.0.0.1
    :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:a00:1::
"""


@pytest.mark.parametrize("address", NON_PUBLIC_ADDRESSES.split())
def test_rejects_non_public_address(address):
    assert not AddressPolicy().is_address_allowed("host.example", ip_address(address))


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_allows_public_address(address):
    assert AddressPolicy().is_address_allowed("host.example", ip_address(address))


def test_allows_configured_hosts_and_networks():
    policy = AddressPolicy("NAS.example, 10.1.0.0/16,[::1]")
    assert policy.is_address_allowed("nas.example", ip_address("192.168.1.1"))
    assert policy.is_address_allowed("other.example", ip_address("10.1.2.3"))
    assert policy.is_address_allowed("other.example", ip_address("::1"))
    assert not policy.is_address_allowed("other.example", ip_address("10.2.2.3"))
    with pytest.raises(SkipcastError, match="SKIPCAST_ALLOW_HOSTS"):
        AddressPolicy("http://nas.example")


@pytest.mark.parametrize("host_name", ["127.0.0.1", "localhost", "127.1", "2130706433"])
def test_default_policy_blocks_loopback(tmp_path, host, host_name):
    with run_app_in_thread(tmp_path, policy=AddressPolicy()) as proxy:
        response = proxy.post("/feeds", json={"url": host.publish_feed(b"x").replace("127.0.0.1", host_name)})
    assert "SKIPCAST_ALLOW_HOSTS" in response.json()["detail"]
    assert host.requests == []


def test_policy_applies_to_redirects_and_enclosures(tmp_path, host):
    with FakeHost() as blocked_host, run_app_in_thread(tmp_path, policy=AddressPolicy("localhost")) as proxy:
        allowed_url = host.url.replace("127.0.0.1", "localhost")
        host.set_response("/redirect", status=302, headers={"Location": blocked_host.publish_feed(b"x")})
        assert "not a public address" in proxy.post("/feeds", json={"url": allowed_url + "/redirect"}).json()["detail"]

        host.set_response(
            "/feed.xml",
            make_feed_xml(make_item_xml(0, blocked_host.url + "/0.mp3"), make_item_xml(1, allowed_url + "/redirect")),
        )
        for episode in proxy.list_feed_episodes(proxy.subscribe_to_feed(allowed_url + "/feed.xml", prefetch=0)):
            response = proxy.request_audio(episode)
            assert (response.status_code, "not a public address" in response.text) == (502, True)
    assert blocked_host.requests == []
