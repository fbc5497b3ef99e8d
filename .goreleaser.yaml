# docs/install.md says how to make a release. `hermes update` and install.sh rely on the names of the
# archives and of the checksums, and on the programs being at an archive's root.
version: 2
project_name: hermes

before:
  hooks:
    - scripts/release-extras.sh bin/extras

builds:
  - &program
    id: hermes
    main: ./cmd/hermes
    binary: hermes
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true] # which puts the tag in --version
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
  - <<: *program
    id: hermes-modal
    main: ./cmd/hermes-modal
    binary: hermes-modal
    tags: [modal]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64] # on Windows, hermes starts no helper

archives:
  - name_template: "hermes_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    allow_different_binary_count: true
    files:
      - LICENSE
      - README.md
      - README.zh.md
      - CHANGELOG.md
      - docs
      - {src: bin/extras/share, dst: share}
      - {src: bin/extras/NOTICES, dst: NOTICES}
      - src: 'bin/extras/{{ if eq .Os "windows" }}none{{ else }}links{{ end }}/hermes-*'
        strip_parent: true

nfpms:
  - package_name: hermes
    file_name_template: "{{ .ConventionalFileName }}"
    formats: [deb, rpm]
    maintainer: The Hermes in Go authors
    description: A self-hosted AI agent for people who run servers
    license: MIT
    section: admin
    bindir: /usr/bin
    dependencies: [ca-certificates]
    recommends: [git, python3]
    contents:
      - {src: hermes, dst: /usr/bin/hermes-acp, type: symlink}
      - {src: hermes, dst: /usr/bin/hermes-webui, type: symlink}
      - {src: bin/extras/share/man/man1/hermes.1.gz, dst: /usr/share/man/man1/hermes.1.gz}
      - {src: bin/extras/share/hermes/config.schema.json, dst: /usr/share/hermes/config.schema.json}
      - {src: bin/extras/share/bash-completion/completions/hermes, dst: /usr/share/bash-completion/completions/hermes}
      - {src: bin/extras/share/fish/vendor_completions.d/hermes.fish, dst: /usr/share/fish/vendor_completions.d/hermes.fish}
      - {src: bin/extras/share/zsh/site-functions/_hermes, dst: /usr/share/zsh/vendor-completions/_hermes, packager: deb}
      - {src: bin/extras/share/zsh/site-functions/_hermes, dst: /usr/share/zsh/site-functions/_hermes, packager: rpm}
      - {src: LICENSE, dst: /usr/share/doc/hermes/copyright, packager: deb}
      - {src: LICENSE, dst: /usr/share/licenses/hermes/LICENSE, type: license, packager: rpm}
      - {src: bin/extras/NOTICES, dst: /usr/share/doc/hermes/NOTICES}
      - {src: "*.md", dst: /usr/share/doc/hermes/}
      - {src: docs/, dst: /usr/share/doc/hermes/docs/}

checksum:
  name_template: checksums.txt

signs:
  - artifacts: checksum
    cmd: minisign
    signature: ${artifact}.minisig
    stdin: '{{ envOrDefault "MINISIGN_PASSWORD" "" }}'
    args: [-S, -s, "{{ .Env.MINISIGN_KEY }}", -m, "${artifact}", -x, "${signature}"]

# The project has no address to publish at: copy dist/ to your own.
release: {disable: true}
changelog: {disable: true}
