# The broker, on the folder that `outvane init` wrote. It reloads when a file there changes.
#   export BROKER_DIR=/path/to/broker
#   BROKER_USER=$(stat -c %u:%g "$BROKER_DIR") docker compose -f configs/containers/compose.yaml up -d
name: outvane
services:
  broker:
    image: docker.io/library/eclipse-mosquitto:2.0.20
    user: ${BROKER_USER:?set it to the uid and gid that own the folder, as in 1000:1000}
    working_dir: /mosquitto/config
    entrypoint: [sh, /mosquitto.sh]
    volumes:
      # The folder, not its files: outvane replaces each by a rename.
      - ${BROKER_DIR:?set it to the absolute path of the broker folder from outvane init}:/mosquitto/config:ro
      - ../helm/outvane/mosquitto.sh:/mosquitto.sh:ro
    ports: ["8883:8883", "8893:8893"] # two for each fleet: one for its devices, and one to join
    ulimits: {nofile: 65536}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
