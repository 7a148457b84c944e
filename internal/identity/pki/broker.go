package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"maps"
	"math/big"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/outvane/outvane/configs/mosquitto"
	"github.com/outvane/outvane/internal/identity/bundle"
)

// staleBrokerFiles returns, by path, what the ledger calls for and the broker's folder lacks.
func (a *Authority) staleBrokerFiles() (map[string][]byte, error) {
	acl, err := a.acl().Render()
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{a.brokerPath(".acl"): acl, a.brokerPath(".ca.crt"): a.caPEM()}
	maps.DeleteFunc(files, func(path string, wanted []byte) bool {
		found, _ := os.ReadFile(path)
		return bytes.Equal(found, wanted)
	})
	if !a.crlIsCurrent() {
		files[a.brokerPath(".crl")], err = a.signCRL()
	}
	return files, err
}

// syncBroker brings the broker's folder up to the ledger, and reports whether that changed anything.
func (a *Authority) syncBroker() (changed bool, err error) {
	files, err := a.staleBrokerFiles()
	if err != nil || len(files) == 0 {
		return false, err
	}
	if a.unread != nil {
		return false, fmt.Errorf("%w, and then run outvane init", a.unread)
	}
	for _, path := range sorted(files) {
		if err := replace(path, files[path]); err != nil {
			return false, err
		}
	}
	return true, nil
}

// CheckBroker says why the broker's folder does not match the ledger.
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
	acl := mosquitto.ACL{Fleet: a.Fleet}
	for _, name := range sorted(a.ledger.Identities) {
		switch id := a.ledger.Identities[name]; {
		case id.Retired:
			acl.Retired = append(acl.Retired, name)
		case id.Role != bundle.Device && id.Role != roleBroker:
			acl.Users = append(acl.Users, mosquitto.User{Name: name, Role: string(id.Role)})
		}
	}
	return acl
}

// crlNumber grows with every revocation.
func (a *Authority) crlNumber() *big.Int { return big.NewInt(int64(len(a.ledger.Revoked) + 1)) }

func (a *Authority) crlIsCurrent() bool {
	text, _ := os.ReadFile(a.brokerPath(".crl"))
	crl, err := x509.ParseRevocationList(decodePEM(text))
	return err == nil && crl.CheckSignatureFrom(a.cert) == nil && slices.EqualFunc(crl.RevokedCertificateEntries, a.ledger.Revoked,
		func(entry x509.RevocationListEntry, r revocation) bool {
			return entry.SerialNumber.Cmp(r.Serial.number()) == 0
		})
}

func (a *Authority) signCRL() ([]byte, error) {
	// Outside the list's dates mosquitto refuses everybody, so they are the authority's own.
	list := &x509.RevocationList{Number: a.crlNumber(), ThisUpdate: a.cert.NotBefore, NextUpdate: a.cert.NotAfter}
	for _, r := range a.ledger.Revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: r.Serial.number(), RevocationTime: r.Time})
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, a.cert, a.key)
	return encodePEM("X509 CRL", der), err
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
		listener := mosquitto.Listener{Name: fleet, Port: l.Port}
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

// writeConfig returns the file that it wrote, if any. One that was edited since it read as before is left alone.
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
