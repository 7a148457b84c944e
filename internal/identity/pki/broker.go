package pki

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/outvane/outvane/configs/mosquitto"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
)

// staleBrokerFiles returns, by path, the right content of each broker's file that is missing or differs from the ledger.
func (a *Authority) staleBrokerFiles() (map[string][]byte, error) {
	files, acl, authorities := map[string][]byte{}, a.acl(), []*keyPair{{a.cert, a.key}}
	if err := a.addStale(files, "", acl, authorities); err != nil || a.ledger.DevicePort == 0 {
		return files, err
	}
	signer, err := a.readSigner()
	if err != nil {
		return nil, err
	} else if signer != nil {
		authorities = append(authorities, signer)
	}
	acl.DevicePort = true
	return files, a.addStale(files, "_devices", acl, authorities)
}

// addStale adds to files one listener's ACL, CA file and CRL, where they are missing or out of date.
func (a *Authority) addStale(files map[string][]byte, listener string, acl mosquitto.ACL, authorities []*keyPair) error {
	rules, err := acl.Render()
	if err != nil {
		return err
	}
	var trusted []byte
	for _, authority := range authorities {
		trusted = append(trusted, encodePEM("CERTIFICATE", authority.cert.Raw)...)
	}
	for path, wanted := range map[string][]byte{a.brokerPath(listener + ".acl"): rules, a.brokerPath(listener + ".ca.crt"): trusted} {
		if found, _ := os.ReadFile(path); !bytes.Equal(found, wanted) {
			files[path] = wanted
		}
	}
	if path := a.brokerPath(listener + ".crl"); !a.crlsAreCurrent(path, authorities) {
		files[path], err = a.signCRLs(authorities)
	}
	return err
}

// syncBroker updates the broker's folder to match the ledger, and reports whether that changed anything.
func (a *Authority) syncBroker() (changed bool, err error) {
	files, err := a.staleBrokerFiles()
	if err != nil || len(files) == 0 {
		return false, err
	}
	if a.brokerReadErr != nil {
		return false, fmt.Errorf("%w, and then run outvane init", a.brokerReadErr)
	}
	for _, path := range sorted(files) {
		if err := replace(path, files[path]); err != nil {
			return false, err
		}
	}
	return true, nil
}

// CheckBroker returns an error if the broker's folder does not match the ledger.
func (a *Authority) CheckBroker() error {
	if m, err := a.findMissed(); err != nil {
		return err
	} else if len(m.revoked)+len(m.retired) > 0 {
		return fmt.Errorf("the broker's folder revokes more than %s does, which may be from a backup: run outvane init to merge them", a.path(ledgerFile))
	}
	files, err := a.staleBrokerFiles()
	if err != nil || len(files) == 0 {
		return err
	}
	return fmt.Errorf("%s is missing, damaged or out of date, and could admit a retired client: run outvane init to write it again, and reload the broker", sorted(files)[0])
}

func (a *Authority) acl() mosquitto.ACL {
	acl := mosquitto.ACL{Fleet: a.Fleet, Joining: a.ledger.DevicePort != 0}
	add := func(name string, role bundle.Role) {
		acl.Users = append(acl.Users, mosquitto.User{Name: name, Role: string(role)})
	}
	for _, name := range sorted(a.ledger.Identities) {
		switch id := a.ledger.Identities[name]; {
		case id.Retired:
			acl.Retired = append(acl.Retired, a.LoginsOf(name)...)
		case id.Role != bundle.Device && id.Role != roleBroker && id.Role != roleSigner:
			add(name, id.Role)
		case id.Role == bundle.Device && strings.Contains(name, "."):
			acl.Dotted = append(acl.Dotted, mosquitto.Dotted{Name: name, Node: strings.ReplaceAll(name, ".", "_")})
		}
	}
	if !acl.Joining {
		return acl
	}
	if a.ledger.has(a.NameOf(bundle.Bridge)) {
		add(a.NameOf(RoleIssuer), RoleIssuer)
	}
	add(a.NameOf(RoleTool), RoleTool)
	for _, login := range enrolment.JoinLogins(a.Fleet) {
		add(login, bundle.Join)
	}
	return acl
}

// LoginsOf returns every user name under which an identity's key can log in.
func (a *Authority) LoginsOf(name string) []string {
	switch role := roleOf(name); {
	case role == roleSigner:
		return nil
	case role == bundle.Device && a.ledger.DevicePort != 0:
		return []string{name, enrolment.ReturnLogin(name)}
	case role == bundle.Bridge && a.ledger.DevicePort != 0:
		return []string{name, a.NameOf(RoleIssuer)}
	}
	return []string{name}
}

// renderConfig returns the mosquitto.conf of every fleet in the folder.
func (a *Authority) renderConfig() ([]byte, error) {
	ledgers := maps.Clone(a.others)
	if a.ledger != nil {
		ledgers[a.Fleet] = a.ledger
	}
	var c mosquitto.Config
	for _, fleet := range sorted(ledgers) {
		l := ledgers[fleet]
		listener := mosquitto.Listener{Name: fleet, Port: l.Port, DevicePort: l.DevicePort}
		if l.BrokerDir != "" {
			listener.Dir = l.BrokerDir + "/"
		}
		// A broker with only loopback names need not listen beyond loopback.
		if !slices.ContainsFunc(l.Hosts, func(host string) bool { return !isLoopback(host) }) {
			listener.Bind = l.Hosts[0]
		}
		c.Fleets = append(c.Fleets, listener)
	}
	return c.Render()
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

// writeConfig writes mosquitto.conf, and returns the path that it wrote, if any. before is the config as rendered before
// this change. A file that differs from before was edited, so it is left alone and mosquitto.conf.new is written.
func (a *Authority) writeConfig(before []byte) (written string, err error) {
	path := filepath.Join(a.BrokerDir(), "mosquitto.conf")
	wanted, err := a.renderConfig()
	if err != nil {
		return "", err
	}
	if found, err := os.ReadFile(path); !os.IsNotExist(err) {
		if err != nil || bytes.Equal(before, wanted) || bytes.Equal(found, wanted) {
			return "", err
		}
		if !bytes.Equal(found, before) {
			path += ".new"
		}
	}
	return path, replace(path, wanted)
}
