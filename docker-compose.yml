# Postgres, Prefect, MLflow and the runner of schedules: docker compose up --wait
# See docs/operations.md.
name: recsys

x-service: &service
  restart: unless-stopped
  logging:
    driver: local

x-recsys: &recsys
  <<: *service
  image: recsys:local
  pull_policy: never
  init: true
  cap_drop: [ALL]

x-healthcheck: &healthcheck
  interval: 10s
  timeout: 10s
  start_period: 3m

services:
  # On no network. The servers reach it through a socket in a shared volume, so it has no password.
  postgres:
    <<: *service
    image: postgres:17-bookworm
    network_mode: none
    environment:
      POSTGRES_USER: recsys
      POSTGRES_HOST_AUTH_METHOD: trust
    configs:
      - source: databases
        target: /docker-entrypoint-initdb.d/databases.sql
    volumes:
      - database:/var/lib/postgresql/data
      - socket:/var/run/postgresql
    healthcheck:
      <<: *healthcheck
      # Not the socket, which already answers while the databases are being created.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=recsys, --dbname=mlflow]

  prefect:
    <<: *recsys
    pull_policy: build
    build:
      context: .
      args:
        RECSYS_UID: ${RECSYS_UID:-1000}
    command: python -m recsys_flows.servers.prefect_server 4200 --host 0.0.0.0 --name prefect
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://recsys@/prefect?host=/var/run/postgresql
    ports:
      - 127.0.0.1:${RECSYS_PREFECT_PORT:-4200}:4200
    volumes:
      - prefect:/var/lib/recsys
      - socket:/var/run/postgresql
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:4200/api/ready')"]

  mlflow:
    <<: *recsys
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2
      --artifacts-destination /var/lib/artifacts
      --allowed-hosts mlflow:5000,127.0.0.1:*,localhost:*
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://recsys@/mlflow?host=/var/run/postgresql
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
    ports:
      - 127.0.0.1:${RECSYS_MLFLOW_PORT:-5000}:5000
    volumes:
      - artifacts:/var/lib/artifacts
      - socket:/var/run/postgresql
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:5000/health')"]

  runner:
    <<: *recsys
    command: recsys up
    stop_grace_period: 40s
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      MLFLOW_TRACKING_URI: http://mlflow:5000
      # Links are followed from the host.
      PREFECT_UI_URL: http://127.0.0.1:${RECSYS_PREFECT_PORT:-4200}
      RECSYS_MLFLOW_UI_URL: http://127.0.0.1:${RECSYS_MLFLOW_PORT:-5000}
      # Passed on where they are set.
      RECSYS_DISK_GB:
      RECSYS_KEEP_CHAMPIONS:
      RECSYS_MIRROR:
    volumes:
      - runner:/var/lib/recsys
      # At the same path as on the host, so that a schedule added there names the same files.
      - ${RECSYS_DATA:-./data}:${RECSYS_DATA:-${PWD}/data}
    depends_on:
      prefect: {condition: service_healthy}
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck
      test: [CMD-SHELL, "find /var/lib/recsys/up.polled -mmin -1 | grep -q ."]

configs:
  databases:
    content: |
      CREATE DATABASE prefect;
      CREATE DATABASE mlflow;

volumes:
  artifacts:
  database:
  prefect:
  runner:
  socket:
