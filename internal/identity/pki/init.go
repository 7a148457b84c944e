package pki

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
)

// DefaultPort is MQTT's port for TLS.
const DefaultPort = 8883

// InitOptions say where a fleet's broker is. For a fleet that exists, each may be empty.
type InitOptions struct {
	Fleet string
	// Hosts are names or addresses, each with an optional port. Bundles get the first.
	Hosts []string
	// BrokerDir is where the broker's folder will be on its host. Without it, paths are relative.
	BrokerDir string
	// DevicePort is the broker's port for devices that join, or whose certificates the bridge has signed. Zero chooses a port.
	DevicePort int
}

// InitResult says what Init did.
type InitResult struct {
	Fleet, URL string
	// New is false if the fleet was there already.
	New bool
	Issued
	// Recovered is as in [Authority].
	Recovered []string
	// Config is the mosquitto.conf that was written, if any. It ends with .new where the old one had been edited.
	Config string
	// Restart means that a running broker needs more than a reload, since its listeners have changed.
	Restart bool
	// OpenedPort is the device port, if it is new.
	OpenedPort int
	// BrokerUser is the user who was made the owner of the broker's folder, if root created it.
	BrokerUser string
}

// Init makes a fleet, or whatever an existing one lacks. It keeps every key.
func Init(dir string, o InitOptions) (made InitResult, err error) {
	hosts, port, err := parseHosts(o.Hosts)
	switch {
	case err != nil:
		return made, err
	case o.Fleet == brokerFolder:
		return made, errors.New("--fleet: the broker's own folder has that name: choose another")
	case o.BrokerDir != "" && !regexp.MustCompile(`^/[\w./@+-]*$`).MatchString(o.BrokerDir):
		return made, errors.New("--broker-dir: use an absolute path with no spaces, as in /etc/mosquitto/outvane")
	}
	if len(hosts) > 0 {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return made, err
		}
	}
	a, err := open(dir, o.Fleet)
	if errors.Is(err, ErrNoFolder) {
		return made, errNoHost
	} else if err != nil {
		return made, err
	}
	defer a.Close()

	before, err := a.renderConfig()
	if err != nil {
		return made, err
	}
	made.Fleet, made.New = a.Fleet, a.ledger == nil
	if made.New {
		if err := a.startLedger(hosts); err != nil {
			return made, err
		}
	}
	moved, err := a.setBrokerLocation(hosts, port, o)
	if err != nil {
		return made, err
	}
	opened, err := a.setDevicePort(o.DevicePort)
	if err != nil {
		return made, err
	}
	if opened {
		made.OpenedPort = a.ledger.DevicePort
	}
	if made.BrokerUser, err = a.prepare(); err != nil {
		return made, err
	}
	err = a.mergeRevocations()
	made.Recovered = a.Recovered
	if err = cmp.Or(err, a.brokerReadErr); err != nil {
		return made, err
	}
	if made.Issued, err = a.issueServices(moved || opened); err != nil {
		return made, err
	}
	made.URL = a.ledger.url()
	made.Config, err = a.writeConfig(before)
	made.Restart = made.Config != "" && (!made.New || len(a.others) > 0)
	return made, err
}

var errNoHost = errors.New("--host: give the name under which devices reach the broker, as in --host broker.example.com")

// startLedger starts the ledger of a new fleet.
func (a *Authority) startLedger(hosts []string) error {
	if len(hosts) == 0 {
		return errNoHost
	}
	if checkAbsent(a.path("ca.key")) != nil {
		return fmt.Errorf("%s is missing, and with it the record of what is revoked: restore it from a backup", a.path(ledgerFile))
	}
	a.ledger = &ledger{Format: ledgerFormat, Identities: map[string]*Identity{}}
	if len(a.others) > 0 {
		a.ledger.BrokerDir = a.others[sorted(a.others)[0]].BrokerDir
		return nil
	}
	entries, err := os.ReadDir(a.dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != a.Fleet && e.Name() != "lost+found" }) {
		return fmt.Errorf("--dir: %s holds other files: name a new or empty folder, which will be closed to other users", a.dir)
	}
	return os.Chmod(a.dir, 0o700)
}

// setBrokerLocation records where the broker is, and reports whether that has changed.
// Earlier host names stay, since devices still have them in their bundles.
func (a *Authority) setBrokerLocation(hosts []string, port int, o InitOptions) (moved bool, err error) {
	l := a.ledger
	if port = cmp.Or(port, l.Port); port == 0 {
		for port = DefaultPort; a.fleetOnPort(port) != ""; port++ {
		}
	}
	if fleet := a.fleetOnPort(port); fleet != "" {
		return false, fmt.Errorf("--host: the fleet %s has the port %d, and each needs its own: give another", fleet, port)
	}
	if port == l.DevicePort {
		return false, fmt.Errorf("--host: %d is the fleet's device port: leave the port out", port)
	}
	// A fleet with no device port yet may turn its present port into the device port, which accepts devices' bundles too.
	keepsDevices := l.DevicePort == 0 && o.DevicePort == l.Port
	if port != l.Port && !keepsDevices && slices.ContainsFunc(a.Names(), func(name string) bool { return l.Identities[name].Role == bundle.Device }) {
		return false, fmt.Errorf("--host: the fleet's devices connect to the port %d, and would be shut out by another: leave the port out", l.Port)
	}
	for _, host := range l.Hosts {
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	moved = port != l.Port || !slices.Equal(hosts, l.Hosts)
	l.Hosts, l.Port = hosts, port
	if o.BrokerDir != "" {
		a.formerBrokerDir, l.BrokerDir = l.BrokerDir, path.Clean(o.BrokerDir)
	}
	return moved, nil
}

// fleetOnPort returns the other fleet that listens on a port, if any.
func (a *Authority) fleetOnPort(port int) string {
	for fleet, other := range a.others {
		if other.Port == port || other.DevicePort == port {
			return fleet
		}
	}
	return ""
}

// devicePortOffset is the default distance from a fleet's port to its device port. It leaves the ports between for further fleets.
const devicePortOffset = 10

// setDevicePort sets the device port, or chooses one if there is none, and reports whether it has changed.
func (a *Authority) setDevicePort(port int) (opened bool, err error) {
	l := a.ledger
	if port = cmp.Or(port, l.DevicePort); port == 0 {
		step := 1
		if l.Port > 65000 {
			step = -1
		}
		for port = l.Port + step*devicePortOffset; a.fleetOnPort(port) != ""; port += step {
		}
	}
	switch fleet := a.fleetOnPort(port); {
	case port < 1 || port > 65535 || port == l.Port:
		return false, fmt.Errorf("--device-port: give a port from 1 to 65535 other than the fleet's own, %d", l.Port)
	case fleet != "":
		return false, fmt.Errorf("--device-port: the fleet %s has the port %d, and each needs its own: give another", fleet, port)
	case port != l.DevicePort && len(l.Tokens) > 0:
		return false, fmt.Errorf("--device-port: join files hold the port %d, and their devices would be shut out by another: use outvane broker move", l.DevicePort)
	case port != l.DevicePort && l.DevicePort != 0 && slices.ContainsFunc(a.Names(), a.mayHaveRenewed):
		return false, fmt.Errorf("--device-port: devices that have renewed connect to the port %d, and would be shut out by another: use outvane broker move", l.DevicePort)
	}
	opened = port != l.DevicePort
	l.Format, l.DevicePort = ledgerFormat, port
	return opened, nil
}

// mayHaveRenewed reports whether a device can have a certificate that the bridge has signed.
func (a *Authority) mayHaveRenewed(name string) bool {
	id := a.ledger.Identities[name]
	if id.Role != bundle.Device {
		return false
	}
	life := enrolment.DefaultLifetime
	if id.Revision > 0 {
		life = id.Expires.Sub(time.UnixMilli(id.Revision))
	}
	// The ledger has the dates of the newest certificate alone.
	return id.JoinedKey != "" || len(id.Serials) > 1 || id.Expires.Sub(a.now) < time.Duration(float64(life)*(1-enrolment.RenewalShare))
}

// prepare makes the authority and the broker's folder, where they are missing.
func (a *Authority) prepare() (brokerUser string, err error) {
	// The CA is made only while nothing has been signed. After that, a lost CA must be restored.
	if len(a.ledger.Identities) == 0 {
		if err := a.saveLedger(); err != nil {
			return "", err
		}
		if err := a.makeCA(); err != nil {
			return "", err
		}
	}
	if err := a.readCA(); err != nil || checkAbsent(a.BrokerDir()) != nil {
		return "", err
	}
	if err := os.Mkdir(a.BrokerDir(), 0o700); err != nil || os.Geteuid() != 0 {
		return "", err
	}
	return giveToMosquitto(a.BrokerDir())
}

// issueServices issues the missing or outdated certificates and bundles of the broker, the signer, the bridge and the operator.
func (a *Authority) issueServices(moved bool) (Issued, error) {
	var names []string
	for _, role := range []bundle.Role{roleBroker, roleSigner, bundle.Bridge, bundle.Operator} {
		name := a.NameOf(role)
		missing := !a.ledger.has(name)
		if missing {
			a.ledger.Identities[name] = a.newIdentity(name, role)
		}
		if role == roleBroker {
			_, err := tls.LoadX509KeyPair(a.PathOf(name), a.brokerPath(".broker.key"))
			missing = missing || err != nil
		}
		if role == bundle.Bridge {
			old, err := bundle.Read(a.PathOf(name))
			missing = missing || err == nil && (!a.hasSigner(old) || old.SignedLabels == nil || !maps.EqualFunc(old.SignedLabels.Except, a.signedLabels().Except, maps.Equal))
		}
		if missing || moved && role != roleSigner || checkAbsent(a.PathOf(name)) == nil {
			names = append(names, name)
		}
	}
	return a.reissue(names, 0)
}

var hostName = regexp.MustCompile(`^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)*[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

// parseHosts returns the hosts and their common port, which is zero if none is given.
func parseHosts(texts []string) (hosts []string, port int, err error) {
	for _, text := range texts {
		host := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "mqtts://"), "/")
		if name, digits, err := net.SplitHostPort(host); err == nil {
			number, err := strconv.ParseUint(digits, 10, 16)
			if err != nil || number == 0 || port != 0 && port != int(number) {
				return nil, 0, fmt.Errorf("--host: %.80q: write NAME or NAME:PORT, with one port from 1 to 65535 for all", text)
			}
			host, port = name, int(number)
		}
		host = strings.TrimSuffix(strings.Trim(host, "[]"), ".")
		if ip, err := netip.ParseAddr(host); err == nil && ip.Zone() == "" && !ip.IsUnspecified() {
			host = ip.String()
		} else if len(host) > 253 || !hostName.MatchString(host) {
			return nil, 0, fmt.Errorf("--host: %.80q is no name or address that a device could connect to: write one such as broker.example.com", text)
		}
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts, port, nil
}
