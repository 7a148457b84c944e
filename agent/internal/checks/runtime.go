package checks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
)

const (
	runtimeCheck  = "ContainerRuntime"
	maxReplyBytes = 64 << 10
)

var versionPattern = regexp.MustCompile(`^[\w.-]{1,63}://[[:graph:]]{1,127}$`)

// ValidateRuntime says why address cannot be a container runtime's socket. Empty means none.
func ValidateRuntime(address string) error {
	if _, ok := socketPath(address); !ok && address != "" {
		return fmt.Errorf("containerRuntime: %.120q is not a socket: use an absolute path or a unix:// URL, as in /run/containerd/containerd.sock", address)
	}
	return nil
}

// runtimeProbe asks in both protocols, since a socket's name does not say which it speaks.
func runtimeProbe(address string, found func(version string)) probe {
	path, _ := socketPath(address)
	first, second := criVersion, dockerVersion
	return func(ctx context.Context) error {
		if err := ValidateRuntime(address); err != nil {
			return err
		}
		version, err := first(ctx, path)
		if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
			return e
		}
		if errors.Is(err, errCRIRefused) { // it speaks gRPC, so the other protocol would only add noise
			return err
		}
		if err != nil {
			var again error
			if version, again = second(ctx, path); again != nil {
				return fmt.Errorf("%w; %w", err, again)
			}
			first, second = second, first
		}
		found(version)
		return nil
	}
}

// dockerVersion asks Docker or Podman.
func dockerVersion(ctx context.Context, socket string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/version", nil)
	if err != nil {
		return "", err
	}
	body, _, err := exchange(socket, nil, request)
	if err != nil {
		return "", fmt.Errorf("GET /version: %w", err)
	}
	var reply struct {
		Version    string
		Components []struct{ Name string }
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return "", fmt.Errorf("GET /version: %w", err)
	}
	name := "docker"
	for _, component := range reply.Components {
		if strings.HasPrefix(component.Name, "Podman") {
			name = "podman"
		}
	}
	return versionURL(name, reply.Version)
}

// exchange makes one request on a Unix socket. The headers it returns include the trailers.
func exchange(socket string, protocols *http.Protocols, request *http.Request) ([]byte, http.Header, error) {
	transport := &http.Transport{
		Protocols:              protocols,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxReplyBytes,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, nil, summaryf("HTTP status %d", response.StatusCode)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReplyBytes))
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", summaryf("cannot read a reply of at most %d bytes", maxReplyBytes), err)
	}
	for key, values := range response.Trailer {
		response.Header[key] = append(response.Header[key], values...)
	}
	return body, response.Header, nil
}

// versionURL spells a version as a Node's containerRuntimeVersion does.
func versionURL(name, version string) (string, error) {
	text := name + "://" + strings.TrimPrefix(version, "v")
	if !versionPattern.MatchString(text) {
		return "", fmt.Errorf("%w: %.80q", summary("the answer is not a runtime's name and version"), text)
	}
	return text, nil
}
