package agent

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/godbus/dbus/v5"
)

// serviceProperties is about as many as systemd 252 gives a service.
const serviceProperties = 300

// systemd stands in for the system bus with systemd on it, which a benchmark without root cannot fill
// with units. Its services all run. It returns the root directory in which the agent finds the bus.
func (r rig) systemd(services int) (root string) {
	root, err := os.MkdirTemp("", "bus") // the usual folder can be too long a path for a socket
	r.must(err)
	r.T.Cleanup(func() { os.RemoveAll(root) })
	r.must(os.MkdirAll(filepath.Join(root, "run/dbus"), 0o755))
	listener, err := net.Listen("unix", filepath.Join(root, "run/dbus/system_bus_socket"))
	r.must(err)
	r.T.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serveBus(conn, services)
		}
	}()
	return root
}

func serveBus(conn net.Conn, services int) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	for err := greetBus(in, conn); err == nil; {
		var call *dbus.Message
		if call, err = dbus.DecodeMessage(in); err != nil {
			return
		}
		headers := map[dbus.HeaderField]dbus.Variant{dbus.FieldReplySerial: dbus.MakeVariant(call.Serial())}
		reply := dbus.Message{Type: dbus.TypeMethodReply, Headers: headers, Body: answerCall(call, services)}
		if len(reply.Body) > 0 {
			headers[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(reply.Body...))
		}
		err = reply.EncodeTo(conn, binary.LittleEndian)
	}
}

func greetBus(in *bufio.Reader, out io.Writer) error {
	for {
		line, err := in.ReadString('\n')
		answer := "ERROR"
		switch line = strings.Trim(line, "\x00\r\n"); {
		case err != nil || line == "BEGIN":
			return err
		case line == "AUTH":
			answer = "REJECTED EXTERNAL"
		case strings.HasPrefix(line, "AUTH EXTERNAL"):
			answer = "OK " + strings.Repeat("0", 32)
		}
		_, _ = io.WriteString(out, answer+"\r\n") // the next read fails too
	}
}

type listedUnit struct {
	Name, Description, LoadState, ActiveState, SubState, Following string
	Path                                                           dbus.ObjectPath
	JobID                                                          uint32
	JobType                                                        string
	JobPath                                                        dbus.ObjectPath
}

func answerCall(call *dbus.Message, services int) []any {
	switch call.Headers[dbus.FieldMember].Value() {
	case "Hello":
		return []any{":1.1"}
	case "ListUnitsByPatterns":
		var units []listedUnit
		for i := range services {
			name := fmt.Sprint("app", i)
			path := dbus.ObjectPath("/org/freedesktop/systemd1/unit/" + name + "_2eservice")
			units = append(units, listedUnit{name + ".service", "A program on the device", "loaded", "active", "running", "", path, 0, "", "/"})
		}
		return []any{units}
	case "GetAll":
		all := map[string]dbus.Variant{"NRestarts": dbus.MakeVariant(uint32(0)), "Result": dbus.MakeVariant("success")}
		for i := len(all); i < serviceProperties; i++ {
			all[fmt.Sprint("OtherProperty", i)] = dbus.MakeVariant(uint64(i))
		}
		return []any{all}
	case "Get": // its CPU time, or its memory
		return []any{dbus.MakeVariant(1e6 * uint64(call.Serial()))}
	}
	return nil
}
