// Command floor is the least that a Go program costs in the agent's place. Each second it has the kernel produce
// the same readings, parses nothing, publishes a fixed payload over TLS, and waits for the broker's PUBACK.
// Like the agent, it serves HTTP on a socket.
//
// usage: floor BROKER CA CERTIFICATE KEY PAYLOAD-FILE
package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func main() {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(25)
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(5*time.Millisecond), 0)
	go func() {
		server := http.Server{ReadHeaderTimeout: time.Minute}
		log.Fatal(server.Serve(must(net.Listen("unix", "floor.sock"))))
	}()

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(os.Args[2])))
	certificates := []tls.Certificate{must(tls.LoadX509KeyPair(os.Args[3], os.Args[4]))}
	conn := must(tls.DialWithDialer(&net.Dialer{KeepAlive: -1}, "tcp", os.Args[1], &tls.Config{RootCAs: roots, Certificates: certificates}))
	buf := make([]byte, 4096)
	exchange := func(packet []byte) {
		must(conn.Write(packet))
		must(io.ReadFull(conn, buf[:4])) // a CONNACK or a PUBACK
	}
	exchange(packet(0x10, "\x00\x04MQTT\x04\x02\x00\x3c\x00\x05floor"))
	publish := packet(0x32, "\x00\x05floor\x00\x01"+string(must(os.ReadFile(os.Args[5]))))

	var files []int
	for _, name := range []string{"stat", "diskstats", "loadavg", "meminfo", "net/dev", "uptime"} {
		files = append(files, must(unix.Open("/proc/"+name, unix.O_RDONLY, 0)))
	}
	for range time.Tick(time.Second) {
		for _, fd := range files {
			must(unix.Pread(fd, buf, 0))
		}
		must(unix.Adjtimex(&unix.Timex{}))
		must(0, unix.Statfs("/", &unix.Statfs_t{}))
		exchange(publish)
	}
}

func packet(first byte, body string) []byte {
	return append(binary.AppendUvarint([]byte{first}, uint64(len(body))), body...)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
