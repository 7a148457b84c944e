package link_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/link"
)

func TestAStopInterruptsAWebSocketHandshake(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = link.Dial(ctx, link.Options{Broker: link.Broker{URL: "ws://" + mute.Addr().String()}}, nil, nil)
	if !errors.Is(err, context.DeadlineExceeded) || errors.As(err, new(*net.OpError)) {
		t.Errorf("got %v, want the context's own error", err)
	}
}
