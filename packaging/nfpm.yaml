# scripts/package.sh sets ARCH and VERSION, and lays out the files in STAGE.
name: ejd
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
priority: optional
maintainer: The ejd project
description: |
  Distributed job scheduler
  ejd runs scheduled, sharded jobs from YAML files, on one host or on a
  ZooKeeper cluster.

contents:
  - {src: "${STAGE}/usr/bin/ejd", dst: /usr/bin/ejd, expand: true}
  - {src: "${STAGE}/usr/lib/systemd/system/ejd.service", dst: /usr/lib/systemd/system/ejd.service, expand: true}
  - {src: "${STAGE}/usr/share/man/man1/*", dst: /usr/share/man/man1/, expand: true}
  - {src: "${STAGE}/usr/share/ejd", dst: /usr/share/ejd, type: tree, expand: true}
  - {src: "${STAGE}/usr/share/doc/ejd", dst: /usr/share/doc/ejd, type: tree, expand: true}
  - {src: "${STAGE}/usr/share/bash-completion/completions/ejd", dst: /usr/share/bash-completion/completions/ejd, expand: true}
  - {src: "${STAGE}/usr/share/fish/vendor_completions.d/ejd.fish", dst: /usr/share/fish/vendor_completions.d/ejd.fish, expand: true}
  - {src: "${STAGE}/usr/share/zsh/site-functions/_ejd", dst: /usr/share/zsh/vendor-completions/_ejd, packager: deb, expand: true}
  - {src: "${STAGE}/usr/share/zsh/site-functions/_ejd", dst: /usr/share/zsh/site-functions/_ejd, packager: rpm, expand: true}
  - {dst: /etc/ejd, type: dir, file_info: {mode: 0o755}}
  - {dst: /etc/ejd/jobs.d, type: dir, file_info: {mode: 0o755}}
  # It may come to hold credentials, which jobs must not read.
  - src: configs/ejd.yaml
    dst: /etc/ejd/ejd.yaml
    type: config|noreplace
    file_info: {mode: 0o640, group: ejd-admin}

scripts:
  preinstall: packaging/scripts/preinstall.sh
  postinstall: packaging/scripts/postinstall.sh
  preremove: packaging/scripts/preremove.sh
  postremove: packaging/scripts/postremove.sh

overrides:
  deb:
    depends: [passwd]
    suggests: [zookeeper]
  rpm:
    depends: [/usr/sbin/useradd]
