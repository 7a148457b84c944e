package sandbox

import (
	"math/rand/v2"
	"net"
	"syscall"
)

// These lie below the ports that the kernel gives to outgoing connections, so
// none of those can take a server's port while it restarts.
const (
	firstPort = 12000
	portCount = 18000
)

var loopback = [4]byte{127, 0, 0, 1}

// FreeAddr returns a loopback host:port on which nothing listens. No sandbox, in
// any process, is given the same one until t ends.
func FreeAddr(t T) string {
	t.Helper()
	var err error
	for range 100 {
		// DeviceReports the UDP port of the same number is the lock, which the kernel
		// releases even if this process is killed.
		addr := &net.UDPAddr{IP: loopback[:], Port: firstPort + rand.IntN(portCount)}
		var lock *net.UDPConn
		if lock, err = net.ListenUDP("udp4", addr); err != nil {
			continue
		}
		if err = canBind(addr.Port); err != nil {
			lock.Close()
			continue
		}
		t.Cleanup(func() { lock.Close() })
		return addr.String()
	}
	t.Fatalf("found no free port: %v", err)
	return ""
}

// canBind stops short of listening: a child forked meanwhile would hold the
// listener, and so the port, until its exec.
func canBind(port int) error {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return err
	}
	return syscall.Bind(fd, &syscall.SockaddrInet4{Addr: loopback, Port: port})
}

// Listening returns a check, for Eventually or Command.Ready, that addr takes
// connections.
func Listening(addr string) func() error {
	return func() error {
		conn, err := net.DialTimeout("tcp", addr, Timeout)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
