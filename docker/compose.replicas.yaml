# Two replicas behind a proxy, a worker that only trains, Postgres and S3:
#   KEENSIGHT_API_KEY=... STORAGE_SECRET=... docker compose -f docker/compose.replicas.yaml up
# STORAGE_SECRET is the password of Postgres and of S3; use letters and digits, since it goes in a URL.
name: keensight-replicas

x-storage: &storage
  KEENSIGHT_DATABASE_URL: postgresql://keensight:${STORAGE_SECRET:?}@postgres/keensight
  KEENSIGHT_STORAGE_URL: s3://keensight
  AWS_ENDPOINT: http://s3:8333
  AWS_ALLOW_HTTP: "true"
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: keensight
  AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:?}

x-keensight: &keensight
  build: ..
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  stop_grace_period: 125s
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
    s3: { condition: service_started }

services:
  api:
    <<: *keensight
    deploy: { replicas: 2 }
    environment:
      <<: *storage
      KEENSIGHT_API_KEY: ${KEENSIGHT_API_KEY:?}
      KEENSIGHT_QUERY_KEY: ${KEENSIGHT_QUERY_KEY:-}
      KEENSIGHT_RUN_JOBS: "false"

  worker:
    <<: *keensight
    command: [worker]
    environment: *storage
    healthcheck: { disable: true }

  proxy:
    image: nginx:stable-alpine
    ports: ["8000:8000"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on: [api]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: keensight
      POSTGRES_PASSWORD: ${STORAGE_SECRET:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: { test: [CMD, pg_isready, --host, 127.0.0.1, --username, keensight], interval: 2s }
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs
    command: [server, -s3, -dir=/data, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: keensight
      AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:?}
    volumes: ["s3:/data"]
    restart: unless-stopped

volumes:
  postgres:
  s3:
