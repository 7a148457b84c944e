package systembus

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
)

func TestABusThatIsMissingOrFrozen(t *testing.T) {
	root, err := os.MkdirTemp("", "bus") // a test's own folder has too long a name for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(root)
	if _, err := Dial(t.Context(), root, nil); !Absent(err) {
		t.Errorf("with no bus: %v", err)
	}

	if err := os.MkdirAll(filepath.Join(root, "run/dbus"), 0o755); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", filepath.Join(root, "run/dbus/system_bus_socket"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Dial(ctx, root, nil); !errors.Is(err, context.DeadlineExceeded) || Absent(err) {
		t.Errorf("with a bus that says nothing: %v", err)
	}
}

func TestOnlyBroadcastSignalsAreChanges(t *testing.T) {
	var restarts []uint32
	changed := ChangeFunc(func(_, _ string, p Properties) {
		n, _ := Value[uint32](p, "NRestarts")
		restarts = append(restarts, n)
	})
	for n, headers := range []map[dbus.HeaderField]dbus.Variant{{dbus.FieldDestination: dbus.MakeVariant(":1.7")}, {}} {
		changed.intercept(&dbus.Message{Type: dbus.TypeSignal, Headers: headers, Body: []any{"a.B", map[string]dbus.Variant{"NRestarts": dbus.MakeVariant(uint32(n))}}})
	}
	if len(restarts) != 1 || restarts[0] != 1 {
		t.Errorf("got %v", restarts)
	}
}
