# A whole cluster on one machine: Ray, MLflow on PostgreSQL, and S3 storage. See docs/hardware.md.
name: qa-tuner

x-ours: &ours
  image: qa-tuner:cpu
  pull_policy: never  # `head` builds it, and no other service may, since builds of one tag collide
  init: true
  environment: &environment
    AWS_ACCESS_KEY_ID: tuner
    AWS_SECRET_ACCESS_KEY: &secret ${QA_SECRET:?Set it to a long string of letters and digits}
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1
    MLFLOW_TRACKING_URI: http://mlflow:5000
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: *secret

x-worker: &worker
  <<: *ours
  command:
    - bash
    - -c
    - exec ray start --block --address head:6379 --object-store-memory 500000000 --node-ip-address "$$(hostname -i)"
  shm_size: 2gb  # a larger object store, as Ray's default is, would move to the disk
  restart: unless-stopped
  depends_on:
    head: {condition: service_healthy}

services:
  head:
    <<: *ours
    build: &build
      context: ..
      dockerfile: docker/Dockerfile
      args: {TORCH: cpu}
    command:
      - bash
      - -c
      - >-
        exec ray start --block --head --num-cpus 0 --dashboard-host 0.0.0.0
        --object-store-memory 500000000 --node-ip-address "$$(hostname -i)"
    shm_size: 2gb
    ports: ["127.0.0.1:8265:8265"]
    volumes: ["work:/work"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://localhost:8265/api/gcs_healthz"]
      interval: 5s
      retries: 30
    depends_on:
      buckets: {condition: service_completed_successfully}

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: qa-tuner
    build:
      <<: *build
      args: {TORCH: "${TORCH:-cu130}"}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  mlflow:
    <<: *ours
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --workers=1
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
      - --artifacts-destination=s3://mlflow
    environment:
      <<: *environment
      PGPASSWORD: *secret
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      buckets: {condition: service_completed_successfully}

  postgres:
    image: postgres:17
    environment: {POSTGRES_USER: mlflow, POSTGRES_PASSWORD: *secret}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]
      interval: 5s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [weed]
    command:
      - server
      - -dir=/mnt
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.port=8334
      - -s3.port.iceberg=0
      - -volume.max=100
      - -master.volumeSizeLimitMB=1024
      - -master.telemetry=false
    environment: {AWS_ACCESS_KEY_ID: tuner, AWS_SECRET_ACCESS_KEY: *secret}
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/mnt"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8334/healthz"]
      interval: 5s
      retries: 30

  # Of SeaweedFS's ports only S3's asks for keys, and it cannot open that one alone. So all stay on loopback, and this
  # passes s3:8333 on.
  s3-port:
    <<: *ours
    network_mode: service:s3
    command: [socat, "TCP-LISTEN:8333,fork,reuseaddr,nodelay,backlog=128", "TCP:127.0.0.1:8334,nodelay"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      retries: 30
    depends_on:
      s3: {condition: service_healthy, restart: true}

  buckets:
    <<: *ours
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        for name in {"searches", "mlflow"} - {each["Name"] for each in s3.list_buckets()["Buckets"]}:
            s3.create_bucket(Bucket=name)
    depends_on:
      s3-port: {condition: service_healthy}

volumes:
  work:
  postgres:
  s3:
