# Runs mosquitto in this folder, and has it reload whenever a file here changes.
broker=${$} # the braces keep Kubernetes from reading two dollar signs as one
# Each device takes an open file, and a container may start with 1,024.
[ "$(ulimit -Sn)" -ge 65536 ] || ulimit -Sn 65536 2> /dev/null || ulimit -Sn "$(ulimit -Hn)"
# The files of a Secret volume are links, which mosquitto 2.1 otherwise refuses.
export MOSQUITTO_UNSAFE_ALLOW_SYMLINKS=1
loaded=$(sha256sum ./*)
while sleep 2 && kill -0 "$broker"; do
  # After a reload that cannot read an ACL, mosquitto 2.0 would enforce none.
  sed -n 's/^acl_file //p' mosquitto.conf | xargs cat > /dev/null || continue
  found=$(sha256sum ./*)
  [ "$found" = "$loaded" ] || kill -HUP "$broker"
  loaded=$found
done &
exec mosquitto -c mosquitto.conf
