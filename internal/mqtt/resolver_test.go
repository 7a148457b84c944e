package mqtt

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"
)

func TestANameServersAnswerIsHeardAfterTheSystemsTimeout(t *testing.T) {
	t.Parallel()
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	go func() {
		for {
			query := make([]byte, 512)
			n, client, err := server.ReadFrom(query)
			if err != nil {
				return
			}
			query[2], query[3] = 0x81, 0x83 // it becomes the answer "no such name"
			time.AfterFunc(6*time.Second, func() { _, _ = server.WriteTo(query[:n], client) })
		}
	}()
	resolver := slowResolver(func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	})
	_, err = resolver.LookupIP(t.Context(), "ip4", "broker.test.")
	if answer, ok := errors.AsType[*net.DNSError](err); !ok || !answer.IsNotFound {
		t.Errorf("got %v, want the server's answer", err)
	}
}
