// Package grpc implements what little gRPC the agent needs, on Unix sockets, with
// the standard library's HTTP/2. That spares every device a gRPC library.
package grpc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
)

const (
	// framePrefix is a compression flag and a four-byte length.
	framePrefix = 5
	// maxMessageBytes is gRPC's own default.
	maxMessageBytes = 4 << 20
	maxHeaderBytes  = 64 << 10
	contentType     = "application/grpc"
)

// The status codes that the agent tells apart.
const (
	InvalidArgument   = 3
	NotFound          = 5
	ResourceExhausted = 8
	Unimplemented     = 12
	Unavailable       = 14
)

// Status is a gRPC error: a code other than OK, and its message.
type Status struct {
	Code    int
	Message string
}

func (s *Status) Error() string { return fmt.Sprintf("gRPC status %d: %.200s", s.Code, s.Message) }

// ErrTooLarge is returned for a message of more than 4 MiB.
var ErrTooLarge = errors.New("the message is over 4 MiB")

func plainHTTP2() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &protocols
}

func frame(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

// readFrame returns [io.EOF] only between two messages.
func readFrame(r io.Reader) ([]byte, error) {
	var prefix [framePrefix]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[1:])
	if prefix[0] != 0 {
		return nil, ErrMalformed
	} else if size > maxMessageBytes {
		return nil, ErrTooLarge
	}
	message := make([]byte, size)
	_, err := io.ReadFull(r, message)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return message, err
}
