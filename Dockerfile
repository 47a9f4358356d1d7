# The one image behind the Prefect server, the MLflow server and the runner of docker-compose.yml.
FROM python:3.11-slim-bookworm

# implicit's wheel needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY . /usr/src/recsys
RUN pip install --no-cache-dir "/usr/src/recsys[postgres]"

# A new volume takes its owner from the folder on which it is mounted.
ARG RECSYS_UID=1000
RUN useradd --create-home --uid "$RECSYS_UID" recsys \
    && install --directory --owner recsys /var/lib/recsys /var/lib/artifacts
USER recsys
WORKDIR /home/recsys
ENV RECSYS_HOME=/var/lib/recsys

CMD ["recsys", "--help"]
