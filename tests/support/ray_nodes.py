"""A Ray cluster of several nodes on this machine: `python -m tests.support.ray_nodes NODES_JSON READY_FILE`."""

import json
import os
import sys
import time
from pathlib import Path

from ray.cluster_utils import Cluster

os.chdir(Path.home())  # away from the driver's modules
(Path.home() / "ray_bootstrap_config.yaml").write_text("{}")
cluster = Cluster()
defaults = {"include_dashboard": False, "object_store_memory": 100 * 2**20}
nodes = [cluster.add_node(**defaults | node) for node in json.loads(sys.argv[1])]
raylets = {node.node_id[:8]: node.all_processes["raylet"][0].process.pid for node in nodes}
Path(sys.argv[2]).write_text(json.dumps({"address": cluster.address, "raylets": raylets}) + "\n")
time.sleep(3600)
