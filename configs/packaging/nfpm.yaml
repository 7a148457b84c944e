# The deb, rpm and apk of the agent. scripts/dist.sh sets the variables.
name: outvane-agent
version: ${VERSION}
version_schema: none
arch: ${ARCH}
section: admin
maintainer: The Outvane authors
license: Apache-2.0
description: Publishes an edge device's hardware readings and reports to MQTT

contents:
  - {src: configs/packaging/outvane-prepare, dst: /usr/libexec/outvane-prepare, file_info: {mode: 0755}}
  - {src: configs/packaging/agent.yaml, dst: /etc/outvane/agent.yaml, type: config|noreplace, file_info: {mode: 0644}}
  - {src: LICENSE, dst: /usr/share/doc/outvane-agent/copyright, file_info: {mode: 0644}}

  # The pattern adds outvane-nvml where it was built. It needs glibc, which Alpine lacks.
  - {packager: deb, src: "${STAGE}/outvane-*", dst: /usr/bin/, expand: true}
  - {packager: rpm, src: "${STAGE}/outvane-*", dst: /usr/bin/, expand: true}
  - {packager: apk, src: "${STAGE}/outvane-agent", dst: /usr/bin/outvane-agent, expand: true}

  - {packager: deb, src: configs/systemd/outvane-agent.service, dst: /lib/systemd/system/, file_info: {mode: 0644}}
  - {packager: rpm, src: configs/systemd/outvane-agent.service, dst: /usr/lib/systemd/system/, file_info: {mode: 0644}}
  - {packager: deb, src: "configs/systemd/outvane-root-readings.*", dst: /lib/systemd/system/, file_info: {mode: 0644}}
  - {packager: rpm, src: "configs/systemd/outvane-root-readings.*", dst: /usr/lib/systemd/system/, file_info: {mode: 0644}}
  - {packager: apk, src: configs/openrc/outvane-agent, dst: /etc/init.d/, file_info: {mode: 0755}}
  - {packager: apk, src: configs/openrc/logrotate, dst: /etc/logrotate.d/outvane-agent, type: config|noreplace, file_info: {mode: 0644}}

overrides:
  deb:
    depends: [passwd]
    scripts: &systemd
      postinstall: configs/packaging/systemd-postinstall
      preremove: configs/packaging/systemd-preremove
      postremove: configs/packaging/systemd-postremove
  rpm:
    scripts: *systemd
  apk:
    depends: [openrc, logrotate]
    scripts:
      postinstall: configs/packaging/openrc-postinstall
      preremove: configs/packaging/openrc-preremove

apk:
  scripts:
    postupgrade: configs/packaging/openrc-postinstall
