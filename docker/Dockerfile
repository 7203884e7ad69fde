# One image for the driver and for Ray's nodes. From the project's root:
#   docker build -f docker/Dockerfile -t qa-tuner .
#   docker run --gpus all --shm-size 1g -v "$PWD/work:/work" qa-tuner tuner search qanet_size_tradeoff
FROM python:3.12-slim

RUN pip install --no-cache-dir torch==2.13.0
COPY pyproject.toml README.md /source/
COPY qa /source/qa
COPY tuner /source/tuner
COPY search_spaces /source/search_spaces
RUN pip install --no-cache-dir /source

ENV QA_CACHE=/work/cache
WORKDIR /work
CMD ["tuner", "--help"]
