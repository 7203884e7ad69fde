#!/usr/bin/env bash
# A search under Slurm, on one node or several. With the project's environment active (see docs/hardware.md):
#   sbatch --nodes=2 --gpus-per-node=4 --cpus-per-task=16 --mem=64G --time=4:00:00 \
#       docker/search.sbatch qanet_size_tradeoff --profile paper --output runs/size
# The arguments are those of `python -m tuner search`. Two minutes before the time limit, the trials store their
# checkpoints and the job puts itself back in the queue.
#SBATCH --job-name=qa-tuner
#SBATCH --ntasks-per-node=1
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

driver='' out_of_time=''
stop_driver() { [ -z "$driver" ] || kill -TERM "$driver" 2>/dev/null || true; }
trap 'out_of_time=yes; stop_driver' USR1
trap stop_driver TERM  # cancelled or pre-empted: Slurm itself decides whether the job runs again

# Ray would take the whole machine. Its own ports are left to the system, since another job may share the node.
start_node() {
  local memory
  memory=$(python -c 'from tuner.execution.environment import allotted_memory; print(allotted_memory() or "")')
  exec ray start --block --disable-usage-stats --node-ip-address "$(address_of "$(hostname)")" \
    --num-cpus "$SLURM_CPUS_ON_NODE" ${memory:+--memory "$memory"} --object-store-memory 500000000 \
    --min-worker-port 0 --max-worker-port 0 --dashboard-agent-listen-port 0 "$@"
}
address_of() { getent ahostsv4 "$1" | awk '$1 !~ /^127\./ { print $1; found = 1; exit } END { exit !found }'; }
nodes_up() {
  python - "$@" <<'PYTHON'
import sys, time, ray
address, wanted, deadline = sys.argv[1], int(sys.argv[2]), time.monotonic() + 300
ray.init(address, logging_level="ERROR")
while (alive := sum(node["Alive"] for node in ray.nodes())) < wanted:
    if time.monotonic() > deadline:
        sys.exit(f"error: only {alive} of {wanted} nodes joined Ray at {address} in five minutes.")
    time.sleep(1)
PYTHON
}

cluster=(--address local)
if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
  RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')  # keeps the cluster's other users out
  export RAY_AUTH_MODE=token RAY_AUTH_TOKEN
  export -f start_node address_of
  port=$((20000 + SLURM_JOB_ID % 5000 * 2))
  head=$(address_of "$(hostname)"):$port
  trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
  start_node --head --port "$port" --ray-client-server-port $((port + 1)) --include-dashboard false >/dev/null &
  until (: <"/dev/tcp/${head/://}") 2>/dev/null; do
    kill -0 $!  # a head that could not start ends the job
    sleep 1
  done
  # A step inherits the job's --gpus, so it must span all of the job's nodes. Its task on the head's node only waits.
  # Some versions of srun do not inherit --cpus-per-task. Without it, a step gets all of the job's cores.
  srun --nodes "$SLURM_JOB_NUM_NODES" --ntasks "$SLURM_JOB_NUM_NODES" \
    ${SLURM_CPUS_PER_TASK:+--cpus-per-task "$SLURM_CPUS_PER_TASK"} \
    bash -c 'if [ "$SLURMD_NODENAME" = "$1" ]; then sleep infinity; else start_node --address "$0"; fi' \
    "$head" "$SLURMD_NODENAME" >/dev/null &
  nodes_up "$head" "$SLURM_JOB_NUM_NODES"
  cluster=(--address "$head")
fi
if [ -n "$out_of_time" ]; then
  echo "error: the time limit came before the search could begin. Ask for a longer --time." >&2
  exit 1
fi

python -m tuner search "$@" --resume "${cluster[@]}" &
driver=$!
status=0
while kill -0 "$driver" 2>/dev/null; do wait "$driver" || true; done  # a trapped signal cuts `wait` short
wait "$driver" || status=$?

if [ -n "$out_of_time" ] && [ "$status" = 143 ]; then
  echo "The time limit is near, so job $SLURM_JOB_ID goes back in the queue."
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
