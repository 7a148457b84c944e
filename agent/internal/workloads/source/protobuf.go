package source

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/outvane/outvane/agent/internal/grpc"
)

const errRefused Problem = "the runtime refused"

// message is a protobuf. A nested one that is missing or malformed is empty.
type message struct{ grpc.Message }

func (m message) child(number uint64) message {
	inner, _ := grpc.Parse(m.Bytes(number))
	return message{inner}
}

func (m message) children(number uint64) (all []message) {
	for _, data := range m.All(number) {
		inner, _ := grpc.Parse(data)
		all = append(all, message{inner})
	}
	return all
}

// entry looks a key up in a field that is a map of strings.
func (m message) entry(number uint64, key string) string {
	for _, pair := range m.children(number) {
		if pair.Text(1) == key {
			return pair.Text(2)
		}
	}
	return ""
}

func (r *Runtime) call(ctx context.Context, method string, request []byte, metadata ...string) (reply message, err error) {
	data, err := grpc.Call(ctx, r.Socket, method, request, metadata...)
	if err == nil {
		reply.Message, err = grpc.Parse(data)
	}
	if _, refused := errors.AsType[*grpc.Status](err); refused {
		err = fmt.Errorf("%w with %w", errRefused, err)
	}
	if err != nil {
		return reply, fmt.Errorf("gRPC %s: %w", path.Base(method), err)
	}
	return reply, nil
}

func hasCode(err error, code int) bool {
	status, ok := errors.AsType[*grpc.Status](err)
	return ok && status.Code == code
}
