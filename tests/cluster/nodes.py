"""A one-core Ray node on loopback. The lines `add`, `add with GPUs` and `kill` start and end a second."""

import sys

from ray.cluster_utils import Cluster

NODE = {"num_cpus": 1, "object_store_memory": 200_000_000, "include_log_monitor": False}
QUICK_TO_NOTICE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 100}

if __name__ == "__main__":
    cluster = Cluster()
    try:
        cluster.add_node(include_dashboard=False, no_monitor=True, _system_config=QUICK_TO_NOTICE, **NODE)
        second = None
        print("ready", cluster.address, flush=True)
        for line in sys.stdin:
            if line.strip() == "kill":
                cluster.remove_node(second, allow_graceful=False)
            else:
                second = cluster.add_node(num_gpus=2 if "GPUs" in line else 0, **NODE)
            print("ready", flush=True)
    finally:
        cluster.shutdown()
