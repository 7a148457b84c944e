package checks

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/url"
)

// A gRPC message follows a compression flag and a four-byte length.
const framePrefix = 5

const (
	errBadReply   summary = "CRI Version: the reply is not a VersionResponse"
	errCRIRefused summary = "CRI Version: the runtime refused"
)

// criVersion asks containerd or CRI-O. One call by hand spares the agent a gRPC library.
func criVersion(ctx context.Context, socket string) (string, error) {
	emptyMessage := bytes.NewReader(make([]byte, framePrefix))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/runtime.v1.RuntimeService/Version", emptyMessage)
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("TE", "trailers")
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	body, header, err := exchange(socket, &h2c, request)
	if err != nil {
		return "", fmt.Errorf("CRI Version: %w", err)
	}
	if status := header.Get("Grpc-Status"); status != "0" {
		message, _ := url.PathUnescape(header.Get("Grpc-Message"))
		return "", fmt.Errorf("%w with gRPC status %.8q: %.200s", errCRIRefused, status, message)
	}
	return parseVersionResponse(body)
}

// parseVersionResponse reads runtime_name (field 2) and runtime_version (field 3) from a protobuf.
func parseVersionResponse(frame []byte) (string, error) {
	if len(frame) < framePrefix || frame[0] != 0 || uint64(binary.BigEndian.Uint32(frame[1:])) != uint64(len(frame)-framePrefix) {
		return "", errBadReply
	}
	var name, version string
	for rest := frame[framePrefix:]; len(rest) > 0; {
		tag, n := binary.Uvarint(rest)
		if n <= 0 {
			return "", errBadReply
		}
		value, after, ok := cutField(tag&7, rest[n:])
		if !ok {
			return "", errBadReply
		}
		switch tag {
		case 2<<3 | 2:
			name = string(value)
		case 3<<3 | 2:
			version = string(value)
		}
		rest = after
	}
	return versionURL(name, version)
}

// cutField splits off one protobuf value of the given wire type.
func cutField(wireType uint64, data []byte) (value, rest []byte, ok bool) {
	var size uint64
	switch wireType {
	case 0, 2: // a varint, or a varint length and that many bytes
		number, n := binary.Uvarint(data)
		if n <= 0 {
			return nil, nil, false
		}
		data = data[n:]
		if wireType == 2 {
			size = number
		}
	case 1:
		size = 8
	case 5:
		size = 4
	default:
		return nil, nil, false
	}
	if size > uint64(len(data)) {
		return nil, nil, false
	}
	return data[:size], data[size:], true
}
