// Package systembus asks services on the D-Bus system bus, such as systemd and ModemManager.
// It bounds every wait, and never makes the bus start a service.
package systembus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/godbus/dbus/v5"
)

// Conn is a connection to the bus. It runs two goroutines until it is closed. It closes itself if a call's context ends before the reply.
type Conn struct{ bus *dbus.Conn }

// Properties are those of one interface of an object. A dictionary among them is a Properties too.
type Properties map[string]any

// Value returns a property, and whether there is one of that type.
func Value[T any](p Properties, name string) (T, bool) {
	value, ok := p[name].(T)
	return value, ok
}

// A ChangeFunc is called with changed properties, in the order of the bus, before any later reply
// is returned. It must not wait for a call on the same Conn.
type ChangeFunc func(path, iface string, changed Properties)

// Dial connects, within ctx, to the bus of the system whose files are under root. Changed may be nil: see [Conn.Watch].
func Dial(ctx context.Context, root string, changed ChangeFunc) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(cmp.Or(root, "/"), "run/dbus/system_bus_socket"))
	if err != nil {
		return nil, err
	}
	// The library's handshake takes no context, so closing the socket cancels it.
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	bus, err := dbus.ConnectUnix(socket.(*net.UnixConn), dbus.WithIncomingInterceptor(changed.intercept), dbus.WithAuth(dbus.AuthExternal(strconv.Itoa(os.Geteuid()))))
	if err != nil {
		return nil, fmt.Errorf("connecting to the system bus: %w", cmp.Or(ctx.Err(), err))
	}
	return &Conn{bus}, nil
}

// Close ends the connection.
func (c *Conn) Close() { _ = c.bus.Close() }

// Call calls a method, named with its interface, and stores its one result in reply unless that is nil.
// An object path fits a string, and a D-Bus struct a Go struct with exported fields in the same order.
func (c *Conn) Call(ctx context.Context, service, path, method string, reply any, args ...any) error {
	// The library's write takes no context, and blocks once a frozen bus has a full socket.
	defer context.AfterFunc(ctx, c.Close)()
	call := c.bus.Object(service, dbus.ObjectPath(path)).CallWithContext(ctx, method, dbus.FlagNoAutoStart, args...)
	if call.Err != nil {
		return cmp.Or(ctx.Err(), call.Err)
	}
	if reply == nil {
		return nil
	}
	return call.Store(reply)
}

// Properties returns the properties of one interface of an object: all of them, or, if names are given, those of them that exist.
func (c *Conn) Properties(ctx context.Context, service, path, iface string, names ...string) (Properties, error) {
	all := map[string]dbus.Variant{}
	if len(names) == 0 {
		err := c.Call(ctx, service, path, "org.freedesktop.DBus.Properties.GetAll", &all, iface)
		return unwrap(all), err
	}
	for _, name := range names {
		var value dbus.Variant
		switch err := c.Call(ctx, service, path, "org.freedesktop.DBus.Properties.Get", &value, iface, name); {
		case err == nil:
			all[name] = value
		case ErrorName(err) != "org.freedesktop.DBus.Error.UnknownProperty":
			return nil, err
		}
	}
	return unwrap(all), nil
}

// ManagedObjects returns the properties of all that an object manager has, by path and then by interface.
func (c *Conn) ManagedObjects(ctx context.Context, service, path string) (map[string]map[string]Properties, error) {
	var reply map[dbus.ObjectPath]map[string]map[string]dbus.Variant
	if err := c.Call(ctx, service, path, "org.freedesktop.DBus.ObjectManager.GetManagedObjects", &reply); err != nil {
		return nil, err
	}
	objects := map[string]map[string]Properties{}
	for path, interfaces := range reply {
		objects[string(path)] = map[string]Properties{}
		for iface, properties := range interfaces {
			objects[string(path)][iface] = unwrap(properties)
		}
	}
	return objects, nil
}

// Watch asks the bus for the changes that a service announces to one interface of its objects.
func (c *Conn) Watch(ctx context.Context, service, iface string) error {
	rule := fmt.Sprintf("type='signal',sender='%s',interface='org.freedesktop.DBus.Properties',member='PropertiesChanged',arg0='%s'", service, iface)
	return c.Call(ctx, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus.AddMatch", nil, rule)
}

// Absent reports whether an error means that there is no bus, or no such service on it.
func Absent(err error) bool {
	name := ErrorName(err)
	return errors.Is(err, fs.ErrNotExist) || name == "org.freedesktop.DBus.Error.NameHasNoOwner" || name == "org.freedesktop.DBus.Error.ServiceUnknown"
}

// ErrorName returns the name of an error that a service or the bus has answered with, or else nothing.
func ErrorName(err error) string {
	e, _ := errors.AsType[dbus.Error](err)
	return e.Name
}

func unwrap(variants map[string]dbus.Variant) Properties {
	p := make(Properties, len(variants))
	for name, variant := range variants {
		switch value := variant.Value().(type) {
		case map[string]dbus.Variant:
			p[name] = unwrap(value)
		case dbus.ObjectPath:
			p[name] = string(value)
		default:
			p[name] = value
		}
	}
	return p
}

// intercept passes a broadcast signal to changed. It ignores a signal that is addressed to this connection: any user may
// send one, and the bus does not check its sender against the rule of [Conn.Watch].
func (changed ChangeFunc) intercept(m *dbus.Message) {
	_, addressed := m.Headers[dbus.FieldDestination]
	if changed == nil || m.Type != dbus.TypeSignal || addressed || len(m.Body) < 2 {
		return
	}
	path, _ := m.Headers[dbus.FieldPath].Value().(dbus.ObjectPath)
	iface, _ := m.Body[0].(string)
	properties, _ := m.Body[1].(map[string]dbus.Variant)
	changed(string(path), iface, unwrap(properties))
}
