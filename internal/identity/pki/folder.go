// Package pki keeps the operator's folder: a certificate authority for each
// fleet, the bundles that it has issued, and the broker's files.
package pki

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/input"
)

// ErrNoFolder means that init has made no fleet here.
var ErrNoFolder = errors.New("no fleet has been made")

const brokerFolder = "broker"

// Authority is one fleet's part of the folder. Until it is closed, no other process can open any part.
type Authority struct {
	Fleet string
	// Recovered are the names that were retired again, because the broker's folder revoked them and the ledger did not.
	Recovered []string

	dir    string
	lock   *os.File
	now    time.Time
	ledger *ledger
	others map[string]*ledger // by fleet
	cert   *x509.Certificate
	key    crypto.Signer
	// signer is nil until [Authority.readSigner] or [Authority.signSigner] has set it.
	signer *keyPair
	// formerBrokerDir is the --broker-dir that this run of init replaces.
	formerBrokerDir string
	// brokerReadErr is the error from reading the broker's revocations, which may then be more than the ledger's.
	brokerReadErr error
}

// Open opens a fleet that [Init] has made. An empty fleet means the only one, or else "default".
func Open(dir, fleet string) (*Authority, error) {
	a, err := open(dir, fleet)
	if err != nil {
		return nil, err
	}
	switch {
	case a.ledger != nil:
		err = a.readCA()
	case len(a.others) == 0:
		err = noFolder(dir)
	default:
		err = fmt.Errorf("%s has no fleet %s, only %s: give --fleet, or add it with outvane init", dir, a.Fleet, strings.Join(sorted(a.others), ", "))
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func noFolder(dir string) error {
	return fmt.Errorf("%w in %s: give --dir, or run outvane init", ErrNoFolder, dir)
}

func open(dir, fleet string) (a *Authority, err error) {
	a = &Authority{Fleet: fleet, dir: dir, now: time.Now()}
	if !input.PlausibleTime(a.now) {
		return nil, fmt.Errorf("this machine's clock says %s, so what it signed would have expired: set the clock", a.now.Format(time.DateOnly))
	}
	if a.lock, err = lockFolder(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, noFolder(dir)
	} else if err != nil {
		return nil, err
	}
	if a.others, err = readLedgers(dir); err != nil {
		a.Close()
		return nil, err
	}
	if a.Fleet == "" {
		if a.Fleet = "default"; len(a.others) == 1 {
			a.Fleet = sorted(a.others)[0]
		}
	}
	a.ledger = a.others[a.Fleet]
	delete(a.others, a.Fleet)
	return a, nil
}

// Close unlocks the folder. The methods that write nothing still work.
func (a *Authority) Close() { a.lock.Close() }

// BrokerDir returns the folder that goes to the broker.
func (a *Authority) BrokerDir() string { return filepath.Join(a.dir, brokerFolder) }

func (a *Authority) brokerPath(suffix string) string {
	return filepath.Join(a.BrokerDir(), a.Fleet+suffix)
}

func (a *Authority) path(parts ...string) string {
	return filepath.Join(a.dir, a.Fleet, filepath.Join(parts...))
}

// These roles have no bundle of their own.
const (
	roleBroker bundle.Role = "broker"
	// roleSigner is the certificate authority with which the bridge signs devices' certificates.
	roleSigner bundle.Role = "signer"
	// RoleIssuer is the bridge's second login, on which it answers requests for certificates.
	RoleIssuer bundle.Role = "issuer"
	// RoleTool is the login under which the tool talks to the issuer.
	RoleTool bundle.Role = "tool"
)

// NameOf returns the name of the fleet's one identity with a role, such as its bridge or operator.
// No device's name can have an underscore, so no device can get their rights.
func (a *Authority) NameOf(role bundle.Role) string { return string(role) + "_" + a.Fleet }

const viewerPrefix = "viewer_"

// PathOf returns the path of an identity's bundle, or of the broker's or the signer's certificate.
func (a *Authority) PathOf(name string) string {
	switch role, rest, hasRole := strings.Cut(name, "_"); {
	case !hasRole:
		return a.path("devices", name+".yaml")
	case bundle.Role(role) == bundle.Viewer:
		return a.path("viewers", rest+".yaml")
	case bundle.Role(role) == roleBroker:
		return a.brokerPath(".broker.crt")
	case bundle.Role(role) == roleSigner:
		return a.path("signer.crt")
	default:
		return a.path(role + ".yaml")
	}
}
