package grpc

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed is returned for bytes that are no gRPC frame, or no protobuf.
var ErrMalformed = errors.New("the message is malformed")

// Message is one level of a protobuf. As in protobuf, a field that is missing has its zero value.
type Message []field

type field struct {
	number, varint uint64
	bytes          []byte // nil unless the field has a length
}

// Parse splits a protobuf into its fields, which share its memory.
func Parse(data []byte) (m Message, err error) {
	for len(data) > 0 {
		tag, n := binary.Uvarint(data)
		if n <= 0 {
			return nil, ErrMalformed
		}
		data = data[n:]
		f, wireType, size := field{number: tag >> 3}, tag&7, uint64(0)
		switch wireType {
		case 0, 2: // a varint, or a varint length and that many bytes
			if f.varint, n = binary.Uvarint(data); n <= 0 {
				return nil, ErrMalformed
			}
			if data = data[n:]; wireType == 2 {
				size, f.varint = f.varint, 0
			}
		case 1:
			size = 8
		case 5:
			size = 4
		default:
			return nil, ErrMalformed
		}
		if size > uint64(len(data)) {
			return nil, ErrMalformed
		}
		if wireType == 2 {
			f.bytes = data[:size]
		}
		m, data = append(m, f), data[size:]
	}
	return m, nil
}

// All returns each value of a field of strings, bytes or messages.
func (m Message) All(number uint64) (values [][]byte) {
	for _, f := range m {
		if f.number == number && f.bytes != nil {
			values = append(values, f.bytes)
		}
	}
	return values
}

// Bytes returns a field of bytes, or a message for [Parse].
func (m Message) Bytes(number uint64) []byte { return m.last(number).bytes }

// Text returns a string field, which may not be valid UTF-8.
func (m Message) Text(number uint64) string { return string(m.Bytes(number)) }

// Uint returns a varint field: a whole number, an enum or a bool.
func (m Message) Uint(number uint64) uint64 { return m.last(number).varint }

func (m Message) last(number uint64) (found field) {
	for _, f := range m {
		if f.number == number {
			found = f
		}
	}
	return found
}

// AppendText adds a field of text, bytes or a message to a protobuf.
func AppendText(message []byte, number uint64, text string) []byte {
	message = binary.AppendUvarint(message, number<<3|2)
	return append(binary.AppendUvarint(message, uint64(len(text))), text...)
}
