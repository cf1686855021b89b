# `goreleaser release --snapshot --clean` builds the archives into dist/.
version: 2
project_name: muster

builds:
  # No version is passed in: the go command stamps the tag into the binary.
  - main: ./cmd/muster
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files:
      - LICENSE*
      - README*
      - docs/**
      - deploy/launchd/*
      - deploy/prometheus/*
      - deploy/systemd/*
      - examples/node.toml

checksum:
  name_template: checksums.txt
