package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

const (
	segmentBytes = 1460 // as on Ethernet; loopback would carry 64 KiB in one
	headerBytes  = 52   // IPv4, and TCP with timestamps
)

// wire relays TCP, and asks the kernel what has crossed the clients' side.
type wire struct {
	addr string

	mu      sync.Mutex
	sockets []*net.TCPConn // kept open, since a closed one forgets its counts
}

// traffic is bytes in both directions: of the TCP stream, and of the IP packets that carried it.
type traffic struct{ stream, packets float64 }

func (r rig) wire(target string) *wire {
	config := net.ListenConfig{KeepAlive: -1, Control: func(_, _ string, c syscall.RawConn) (err error) {
		controlErr := c.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, segmentBytes) })
		return errors.Join(controlErr, err)
	}}
	config.SetMultipathTCP(false)
	ctx, cancel := context.WithCancel(context.Background())
	listener, err := config.Listen(ctx, "tcp", sandbox.FreeAddr(r.T))
	r.T.Cleanup(cancel)
	r.must(err)
	w := &wire{addr: listener.Addr().String()}
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { w.relay(ctx, client.(*net.TCPConn), target) })
		}
	})
	r.T.Cleanup(func() {
		listener.Close()
		cancel()
		relays.Wait()
	})
	return w
}

func (w *wire) relay(ctx context.Context, client *net.TCPConn, target string) {
	w.mu.Lock()
	w.sockets = append(w.sockets, client)
	w.mu.Unlock()
	context.AfterFunc(ctx, func() { client.Close() })
	defer func() { _ = client.CloseWrite() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var up sync.WaitGroup
	up.Go(func() {
		_, _ = io.Copy(server, client)
		server.Close()
	})
	_, _ = io.Copy(client, server)
	_ = client.CloseRead()
	up.Wait()
}

func (r rig) traffic(w *wire) (sum traffic) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, socket := range w.sockets {
		raw, err := socket.SyscallConn()
		r.must(err)
		var info *unix.TCPInfo
		r.must(raw.Control(func(fd uintptr) { info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) }))
		r.must(err)
		stream := float64(info.Bytes_received + info.Bytes_sent)
		sum.stream += stream
		sum.packets += stream + headerBytes*float64(info.Segs_in+info.Segs_out)
	}
	return sum
}
