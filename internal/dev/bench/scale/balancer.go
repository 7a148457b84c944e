package scale

import (
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// balancer gives each connection to the next node that takes it.
type balancer struct {
	addr   string
	nodes  []string
	latest atomic.Int64 // the node that was last given one
}

// startBalancer lasts until t ends. By then, its clients or its nodes must have hung up.
func startBalancer(t sandbox.T, nodes []string) *balancer {
	b := &balancer{addr: sandbox.FreeAddr(t), nodes: nodes}
	listener, err := net.Listen("tcp", b.addr)
	check(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if node := b.dialNext(); node == nil {
				client.Close()
			} else {
				running.Go(func() { pump(node, client) })
				running.Go(func() { pump(client, node) })
			}
		}
	})
	t.Cleanup(func() { listener.Close(); running.Wait() })
	return b
}

func (b *balancer) dialNext() net.Conn {
	for range b.nodes {
		next := (b.latest.Load() + 1) % int64(len(b.nodes))
		b.latest.Store(next)
		if node, err := net.Dial("tcp", b.nodes[next]); err == nil {
			return node
		}
	}
	return nil
}

func pump(to, from net.Conn) {
	_, _ = io.Copy(to, from) // however it ends, the other side is hung up on
	to.Close()
}
