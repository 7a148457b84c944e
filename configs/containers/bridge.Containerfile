# From the top of the checkout:
#   docker build -f configs/containers/bridge.Containerfile --build-arg VERSION=v1 -t REPOSITORY:v1 .
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# By name, so that no key lying in the checkout gets into a layer.
COPY api api
COPY bridge bridge
COPY cmd cmd
COPY configs configs
COPY internal internal
COPY topics topics
ARG TARGETARCH VERSION=dev
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o bin/ \
      -ldflags "-s -w -funcalign=16 -X github.com/outvane/outvane/internal/version.Version=$VERSION" ./cmd/outvane-bridge && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/ /usr/bin/
COPY --from=build --chown=65532:65532 /data /var/lib/outvane-bridge
ENV OUTVANE_DATA_DIR=/var/lib/outvane-bridge
VOLUME /var/lib/outvane-bridge
USER 65532:65532
EXPOSE 9464 9465
ENTRYPOINT ["/usr/bin/outvane-bridge"]
