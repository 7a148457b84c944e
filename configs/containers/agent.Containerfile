# From the top of the checkout:
#   docker build -f configs/containers/agent.Containerfile --build-arg VERSION=v1 -t REPOSITORY:v1 .
# outvane-nvml needs cgo, so another --platform is built under emulation.
FROM docker.io/library/golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# By name, so that no key lying in the checkout gets into a layer.
COPY agent agent
COPY cmd cmd
COPY configs configs
COPY hw hw
COPY internal internal
COPY store store
COPY topics topics
ARG VERSION=dev
RUN ldflags="-s -w -funcalign=16 -X github.com/outvane/outvane/internal/version.Version=$VERSION" && \
    CGO_ENABLED=0 go build -trimpath -o bin/ -ldflags "$ldflags" ./cmd/outvane-agent && \
    case $(go env GOARCH) in amd64 | arm64) \
      CGO_ENABLED=1 CGO_CFLAGS="-O2 -g -Wno-deprecated-declarations" go build -trimpath -o bin/ -ldflags "$ldflags" ./cmd/outvane-nvml ;; \
    esac

# NVIDIA's library needs glibc, and checks may need a shell.
FROM docker.io/library/debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/ /usr/bin/
RUN install -d -o 65532 -g 65532 -m 0750 /var/lib/outvane
ENV OUTVANE_DATA_DIR=/var/lib/outvane HOST_ROOT=/host HOST_PROC=/host/proc HOST_SYS=/host/sys HOST_ETC=/host/etc
VOLUME /var/lib/outvane
USER 65532:65532
ENTRYPOINT ["/usr/bin/outvane-agent"]
