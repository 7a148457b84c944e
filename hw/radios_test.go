package hw

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/outvane/outvane/topics"
)

func TestWiFi(t *testing.T) {
	const heading = "Inter-| sta-|   Quality        |   Discarded packets               | Missed | WE\n" +
		" face | tus | link level noise |  nwid  crypt   frag  retry   misc | beacon | 22\n"
	r := newRig(t, "plain")
	r.write("proc/net/wireless", heading+
		"wlp2s0: 0000   54.  -56.  -256        0      0      0      3     12        0\n"+
		"  ath0: 0004   30   190   161         0      0      0      0      0        0\n"+
		" wlan1: 0000  100.   64.    0.        0      0      0      0      0        0\n"+
		"  uap0: 0000    0     0     0         0      0      0      0      0        0\n")
	equal(t, "radios", r.after(0).Radios, []topics.Radio{
		{Interface: "ath0", Technology: "wifi", Connected: true, SignalDBm: new(-66.0)},
		{Interface: "wlan1", Technology: "wifi", Connected: true, QualityPercent: new(64.0)},
		{Interface: "wlp2s0", Technology: "wifi", Connected: true, SignalDBm: new(-56.0)},
	})
	r.write("proc/net/wireless", heading+"wlp2s0: 0000    0  -256  -256  0 0 0 0 0 0\n")
	for range 2 {
		equal(t, "out of range", r.after(time.Minute).Radios, []topics.Radio{{Interface: "wlp2s0", Technology: "wifi"}})
	}
	r.wantLogs()

	r.remove("proc/net/wireless")
	r.write("proc/net/wireless/x", "")
	got := r.after(time.Minute)
	equal(t, "after an error", got.Radios, nil)
	equal(t, "failing", sourcesOf(got), "Wi-Fi")
}

type (
	busProperties = map[string]dbus.Variant
	busObjects    = map[dbus.ObjectPath]map[string]busProperties
)

// A modemBus is a system bus that answers for ModemManager, with its objects or else with an error's name.
type modemBus struct {
	objects     busObjects
	failure     atomic.Pointer[string]
	connections atomic.Int32
}

func (b *modemBus) listen(r *rig) {
	must(r.t, os.MkdirAll(r.path("run/dbus"), 0o755))
	listener, err := net.Listen("unix", r.path("run/dbus/system_bus_socket"))
	must(r.t, err)
	r.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			b.connections.Add(1)
			b.serve(conn)
			conn.Close()
		}
	}()
}

func (b *modemBus) serve(conn net.Conn) {
	in := bufio.NewReader(conn)
	for line, err := in.ReadString('\n'); err == nil && line != "BEGIN\r\n"; line, err = in.ReadString('\n') {
		answer := "ERROR"
		if strings.HasSuffix(line, "AUTH\r\n") {
			answer = "REJECTED EXTERNAL"
		} else if strings.HasPrefix(line, "AUTH EXTERNAL") {
			answer = "OK 0123"
		}
		_, _ = io.WriteString(conn, answer+"\r\n")
	}
	for call, err := dbus.DecodeMessage(in); err == nil; call, err = dbus.DecodeMessage(in) {
		reply := dbus.Message{Type: dbus.TypeMethodReply, Body: []any{":1.1"}, Headers: map[dbus.HeaderField]dbus.Variant{dbus.FieldReplySerial: dbus.MakeVariant(call.Serial())}}
		if call.Headers[dbus.FieldMember].Value() == "GetManagedObjects" {
			if name := b.failure.Load(); name != nil {
				reply.Type, reply.Headers[dbus.FieldErrorName] = dbus.TypeError, dbus.MakeVariant("org.freedesktop.DBus.Error."+*name)
			} else {
				reply.Body = []any{b.objects}
			}
		}
		reply.Headers[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(reply.Body...))
		_ = reply.EncodeTo(conn, binary.LittleEndian) // the client may have gone
	}
}

func TestModems(t *testing.T) {
	type port struct {
		Name string
		Kind uint32
	}
	type quality struct {
		Percent uint32
		Recent  bool
	}
	v := dbus.MakeVariant
	bus := &modemBus{objects: busObjects{
		"/org/freedesktop/ModemManager1/Modem/0": {
			modemManager + ".Modem": {
				"Manufacturer": v("Example"), "Model": v("RM500\x1b"), "Revision": v("R11"), "EquipmentIdentifier": v("350000000000001"),
				"PrimaryPort": v("cdc-wdm0"), "Ports": v([]port{{"cdc-wdm0", 6}, {"wwan0", 2}}),
				"State": v(int32(11)), "AccessTechnologies": v(uint32(1<<14 | 1<<15)), "SignalQuality": v(quality{60, true}),
			},
			modemManager + ".Modem.Modem3gpp": {"OperatorName": v("Example Mobile")},
			modemManager + ".Modem.Signal": {
				"Nr5g": v(busProperties{"rsrp": v(-32768.0)}),
				"Lte":  v(busProperties{"rssi": v(-71.0), "rsrp": v(-101.0), "rsrq": v(-12.0), "snr": v(8.4000001)}),
			},
		},
		"/org/freedesktop/ModemManager1/Modem/1": {
			modemManager + ".Modem": {"PrimaryPort": v("ttyUSB2"), "State": v(int32(7)), "SignalQuality": v(quality{80, false}), "Model": v(7)},
		},
	}}
	r := newRig(t, "plain")
	bus.listen(r)
	equal(t, "with no modem's driver", r.after(0).Radios, nil)
	equal(t, "connections", bus.connections.Load(), 0)

	r.write("sys/bus/usb/drivers/qmi_wwan/1-1:1.4/x", "")
	equal(t, "radios", r.after(time.Minute).Radios, []topics.Radio{{Interface: "ttyUSB2"}, {
		Interface: "wwan0", Technology: "5g", Operator: "Example Mobile", Connected: true,
		QualityPercent: new(60.0), SignalDBm: new(-71.0), RSRPDBm: new(-101.0), RSRQDB: new(-12.0), SNRDB: new(8.4),
	}})
	modems := []topics.ModemInfo{{Name: "ttyUSB2"}, {Name: "wwan0", Model: "Example RM500", Firmware: "R11", IMEI: "350000000000001"}}
	equal(t, "modems", r.inventory().Modems, modems)

	bus.failure.Store(new("AccessDenied"))
	got := r.after(time.Minute)
	equal(t, "radios when refused", got.Radios, nil)
	equal(t, "failing", got.Sources[0].Name, "modems")
	equal(t, "modems when refused", r.inventory().Modems, modems)

	bus.failure.Store(new("NameHasNoOwner"))
	equal(t, "without ModemManager", r.after(time.Minute).Sources, []topics.Source{{Name: "modems", Up: true}})
}
