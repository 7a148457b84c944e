package pki

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/topics"
)

const (
	ledgerFile = "ledger.json"
	// ledgerFormat 2 adds the device port, which a release that reads only format 1 would drop.
	ledgerFormat = 2
)

// ledger records all that a fleet's authority has signed. It is saved before a
// certificate is written, so that every certificate that exists can be revoked.
type ledger struct {
	Format     int                  `json:"format"`
	Hosts      []string             `json:"hosts"`
	Port       int                  `json:"port"`
	DevicePort int                  `json:"devicePort,omitempty"`
	BrokerDir  string               `json:"brokerDir,omitempty"`
	Identities map[string]*Identity `json:"identities"`
	Tokens     map[string]*Token    `json:"tokens,omitempty"`
	// Move is the newest order to use another broker, and FormerBrokers are the URLs that devices may still connect to.
	Move          *topics.Move `json:"move,omitempty"`
	FormerBrokers []string     `json:"formerBrokers,omitempty"`
	Revoked       []revocation `json:"revoked,omitempty"`
}

// Identity is one name that the broker knows.
type Identity struct {
	Role   bundle.Role       `json:"role"`
	Labels map[string]string `json:"labels,omitempty"`
	// Expires is when the newest certificate signed from this folder expires. It is zero for a device that has joined.
	Expires time.Time `json:"expires,omitzero"`
	// JoinedKey is the id of the key with which a device has joined. Only the bridge signs such a device's certificates.
	JoinedKey string `json:"joinedKey,omitempty"`
	Retired   bool   `json:"retired,omitempty"`
	// Readmitted means that the name was enrolled again after it was retired.
	Readmitted bool `json:"readmitted,omitempty"`
	// Revision is that of the labels in a device's newest certificate.
	Revision int64 `json:"revision,omitempty"`
	// AlwaysSigned means that every certificate of the device holds its labels. Certificates from the first release hold none.
	AlwaysSigned bool `json:"alwaysSigned,omitempty"`
	// PublicKey and KeyFile are set where the key has stayed on the device.
	PublicKey []byte `json:"publicKey,omitempty"`
	KeyFile   string `json:"keyFile,omitempty"`
	// Serials are the serial numbers of its unrevoked certificates. They cover the bridge's renewals too, which keep the serial number.
	Serials []serial `json:"serials,omitempty"`
}

type revocation struct {
	Name   string    `json:"name"`
	Serial serial    `json:"serial"`
	Time   time.Time `json:"time"`
	// Replaced means that the name went to another key, and was not retired.
	Replaced bool `json:"replaced,omitempty"`
}

// serial is a certificate's serial number. It is a string in the file, since tools such as jq round a long number.
type serial []byte

func (s serial) number() *big.Int { return new(big.Int).SetBytes(s) }

func (s serial) equal(other serial) bool { return s.number().Cmp(other.number()) == 0 }

func newSerial() serial {
	number := make(serial, 15)
	rand.Read(number)
	return number
}

func (l *ledger) url() string { return l.urlAt(l.Port) }

func (l *ledger) urlAt(port int) string {
	return "mqtts://" + net.JoinHostPort(l.Hosts[0], strconv.Itoa(port))
}

func (l *ledger) revokes(number serial) bool {
	return slices.ContainsFunc(l.Revoked, func(r revocation) bool { return r.Serial.equal(number) })
}

func (l *ledger) has(name string) bool {
	return l.Identities[name] != nil && !l.Identities[name].Retired
}

// maxLedgerBytes is room for millions of devices.
const maxLedgerBytes = 4 << 30

func readLedgers(dir string) (map[string]*ledger, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	ledgers := map[string]*ledger{}
	for _, entry := range entries {
		if !entry.IsDir() || entry.Name() == brokerFolder {
			continue
		}
		path := filepath.Join(dir, entry.Name(), ledgerFile)
		text, err := config.ReadLongText(path, maxLedgerBytes)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if ledgers[entry.Name()], err = parseLedger(text); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return ledgers, nil
}

func parseLedger(text []byte) (*ledger, error) {
	var l ledger
	err := json.Unmarshal(text, &l)
	if l.Format > ledgerFormat {
		return nil, fmt.Errorf("has the format %d, and this release reads up to %d: upgrade outvane", l.Format, ledgerFormat)
	}
	if err != nil || len(l.Hosts) == 0 || l.Identities == nil || slices.Contains(slices.Collect(maps.Values(l.Identities)), nil) ||
		slices.Contains(slices.Collect(maps.Values(l.Tokens)), nil) {
		return nil, errors.New("is damaged: restore it from a backup")
	}
	return &l, nil
}

func (a *Authority) saveLedger() error {
	text, err := json.MarshalIndent(a.ledger, "", "  ")
	if err != nil {
		return err
	}
	return replace(a.path(ledgerFile), append(text, '\n'))
}

// Names returns the names that are in use, sorted.
func (a *Authority) Names() []string {
	return slices.DeleteFunc(sorted(a.ledger.Identities), func(name string) bool { return !a.ledger.has(name) })
}

// Identity returns what is known of a name, which may be retired.
func (a *Authority) Identity(name string) (Identity, bool) {
	if id := a.ledger.Identities[name]; id != nil {
		return *id, true
	}
	return Identity{}, false
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
