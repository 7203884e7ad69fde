"""On the path of every simulated host. Ray finds its own address by opening a socket towards a public DNS server, and
falls back on the host's name. No setting turns that off on a real cluster, so here it goes straight to the name."""

import socket
import sys
from importlib.machinery import PathFinder


class _Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "ray._common.network_utils":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_replace(module):
            load(module)
            module.node_ip_address_from_perspective = lambda address=None: socket.gethostbyname(socket.gethostname())

        spec.loader.exec_module = load_and_replace
        return spec


sys.meta_path.insert(0, _Finder)
