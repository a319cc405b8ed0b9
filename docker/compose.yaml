# One machine: docker compose -f docker/compose.yaml up
# The key is printed at the first start, unless you set KEENSIGHT_API_KEY.
name: keensight

services:
  keensight:
    build: ..
    ports: ["8000:8000"]
    environment: [KEENSIGHT_API_KEY, KEENSIGHT_QUERY_KEY]
    volumes: ["data:/data", "cache:/cache"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    stop_grace_period: 125s
    restart: unless-stopped

volumes:
  data:
  cache:
