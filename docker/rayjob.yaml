# A search as a KubeRay job, on GPU pods that come and go with the work. See docs/hardware.md.
# It needs KubeRay 1.5.1 or later, for authOptions.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: qa-tuner
spec:
  # If the head is lost, KubeRay repeats this on a new cluster, and --resume goes on from the bucket.
  # KubeRay repeats a job that failed, but not one that was stopped. So after a mistake, exit code 2, it stops itself.
  entrypoint: >-
    bash -c '"$@"; code=$?; if [ $code = 2 ]; then ray job stop search; fi; exit $code' --
    python -m tuner search qanet_size_tradeoff --profile paper --set autoscale=true
    --output s3://searches/size --resume
  jobId: search
  backoffLimit: 10
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # KubeRay makes the token, and gives it to every pod
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # the head runs the driver, and no trial
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000}
          containers:
            - name: head
              image: qa-tuner  # as you pushed it, here and below
              envFrom: [{secretRef: {name: qa-tuner}}]  # the bucket's keys, and MLFLOW_TRACKING_URI
              resources:
                requests: {cpu: "2", memory: 12Gi, ephemeral-storage: 20Gi}
                limits: {cpu: "2", memory: 12Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true, runAsUser: 1000}
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            containers:
              - name: worker
                image: qa-tuner
                envFrom: [{secretRef: {name: qa-tuner}}]
                resources:
                  requests: {cpu: "4", memory: 24Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "4", memory: 24Gi, nvidia.com/gpu: "1"}
