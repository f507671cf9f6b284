"""Web servers, the hub and object stores, behind the three things that reading needs of them."""

from curation_assets.io.files import StorageOptions
from curation_assets.io.servers.common_crawl import CrawlServer, is_crawl
from curation_assets.io.servers.hub import HubServer
from curation_assets.io.servers.object_store import ObjectStore
from curation_assets.io.servers.server import Server
from curation_assets.io.servers.web import WebServer


def server_for(location: str, options: StorageOptions) -> Server:
    protocol = location.partition("://")[0].lower()
    if protocol in ("http", "https"):
        return CrawlServer(options) if is_crawl(location) else WebServer(options)
    if protocol == "hf" and not location.startswith("hf://buckets/"):
        return HubServer(options)
    return ObjectStore(protocol, options)
