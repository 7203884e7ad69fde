# One image for the driver, for Ray's nodes and for MLflow. From the project's root:
#   docker build -f docker/Dockerfile -t qa-tuner .                            # CUDA 13: Turing (T4) and newer
#   docker build -f docker/Dockerfile -t qa-tuner --build-arg TORCH=cu126 .    # V100, or a driver older than 580
#   docker build -f docker/Dockerfile -t qa-tuner:cpu --build-arg TORCH=cpu .
ARG BASE=python:3.12-slim
FROM ${BASE}

# `compile: true` needs a compiler, KubeRay probes its pods with wget, and Compose forwards a port with socat.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ socat wget \
    && rm -rf /var/lib/apt/lists/*

# torch's wheels bring their own CUDA libraries, so the variants differ only here.
ARG TORCH=cu130
ARG TORCH_INDEX=https://download.pytorch.org/whl/${TORCH}
RUN pip install --no-cache-dir --extra-index-url "${TORCH_INDEX}" "torch==2.13.0+${TORCH}"

COPY pyproject.toml README.md /source/
COPY qa /source/qa
COPY tuner /source/tuner
COPY search_spaces /source/search_spaces
# MLflow refuses a database of another version's schema. If you raise it, run `mlflow db upgrade` on yours.
RUN pip install --no-cache-dir '/source[export,postgres,s3,transformer]' mlflow==3.19.0 ray==2.61.0 \
    && useradd --create-home --uid 1000 tuner \
    && install --directory --owner tuner /work

# GKE mounts the GPU's driver here, and leaves it to the image to look.
ENV PATH=${PATH}:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64
ENV QA_CACHE=/work/cache \
    RAY_JOB_STOP_WAIT_TIME_S=30 \
    RAY_USAGE_STATS_ENABLED=0 \
    MLFLOW_DISABLE_TELEMETRY=true \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
WORKDIR /work
CMD ["tuner", "--help"]
