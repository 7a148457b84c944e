# Runs mosquitto in this folder, and has it reload whenever a file here changes.
broker=${$} # the braces keep Kubernetes from reading two dollar signs as one
loaded=$(sha256sum ./*)
while sleep 2 && kill -0 "$broker"; do
  found=$(sha256sum ./*)
  [ "$found" = "$loaded" ] || kill -HUP "$broker"
  loaded=$found
done &
exec mosquitto -c mosquitto.conf
