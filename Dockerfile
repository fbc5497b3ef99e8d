ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=debian:stable-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN GOBIN=/out make install install-modal && ln -s hermes /out/hermes-acp && ln -s hermes /out/hermes-webui

# A whole system, since the agent's tools need a shell; checkpoints need git, and scripts Python.
FROM ${BASE_IMAGE}
RUN apt-get update \
	&& apt-get install -y --no-install-recommends ca-certificates curl git python3 tini tzdata \
	&& rm -rf /var/lib/apt/lists/* \
	&& useradd --create-home --uid 1000 hermes \
	&& install -d -o hermes -g hermes -m 700 /home/hermes/.hermes
COPY --from=build /out/ /usr/local/bin/
COPY LICENSE /usr/share/doc/hermes/copyright
USER 1000:1000
WORKDIR /home/hermes
VOLUME /home/hermes/.hermes
# tini reaps what the tools' commands leave behind.
ENTRYPOINT ["tini", "--", "hermes"]
