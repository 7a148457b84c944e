package pki

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
)

// Restored says what [Restore] did to one fleet.
type Restored struct {
	Fleet string
	// KeptLedger means that the folder had a ledger of its own, which the backup only added to.
	KeptLedger bool
	// BrokerDirs are the broker's folders with a CRL of this fleet, which may list revocations made after the backup.
	BrokerDirs []string
	// Recovered is as in [Authority].
	Recovered []string
}

// Restore puts back the files that dir lacks. It keeps every revocation in dir, in the backup and in brokerDirs.
// It can be repeated if it is cut short.
func Restore(dir string, archive io.Reader, brokerDirs []string) (all []Restored, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	backup, err := os.MkdirTemp(dir, ".backup-*")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(backup)
	if err := unpack(archive, backup); err != nil {
		return nil, fmt.Errorf("the backup is damaged: %w", err)
	}
	ledgers, err := readLedgers(backup)
	if err != nil || len(ledgers) == 0 {
		return nil, cmp.Or(err, errors.New("the backup holds no fleet"))
	}
	for _, fleet := range sorted(ledgers) {
		r := Restored{Fleet: fleet}
		if err := checkSameAuthority(dir, backup, fleet); err != nil {
			return nil, err
		}
		for _, brokerDir := range append([]string{filepath.Join(dir, brokerFolder), ledgers[fleet].BrokerDir}, brokerDirs...) {
			if brokerDir != "" && hasRevocations(brokerDir, backup, fleet) {
				r.BrokerDirs = append(r.BrokerDirs, brokerDir)
			}
		}
		all = append(all, r)
	}
	for _, brokerDir := range brokerDirs {
		if !slices.ContainsFunc(all, func(r Restored) bool { return slices.Contains(r.BrokerDirs, brokerDir) }) {
			return nil, fmt.Errorf("--broker-copy: %s has no revocation list of this backup's fleets, such as %s.crl", brokerDir, all[0].Fleet)
		}
	}
	if err := restoreFiles(dir, backup, all); err != nil {
		return nil, err
	}
	for i := range all {
		if err := all[i].merge(dir, filepath.Join(backup, brokerFolder)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func unpack(archive io.Reader, dir string) error {
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, archive) // an encrypted stream is checked to its end
			return err
		} else if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			return fmt.Errorf("%.80q is no file of a folder", header.Name)
		}
		content, err := io.ReadAll(reader)
		path := filepath.Join(dir, header.Name)
		if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
}

func readDER(parts ...string) []byte {
	text, _ := os.ReadFile(filepath.Join(parts...))
	return decodePEM(text)
}

func checkSameAuthority(dir, backup, fleet string) error {
	found, err := x509.ParseCertificate(readDER(dir, fleet, "ca.crt"))
	if err == nil && !bytes.Equal(found.Raw, readDER(backup, fleet, "ca.crt")) {
		return fmt.Errorf("--dir: %s has another authority for the fleet %s than the backup: name a new folder", dir, fleet)
	}
	return nil
}

func hasRevocations(brokerDir, backup, fleet string) bool {
	root, rootErr := x509.ParseCertificate(readDER(backup, fleet, "ca.crt"))
	crl, err := x509.ParseRevocationList(readDER(brokerDir, fleet+".crl"))
	return rootErr == nil && err == nil && crl.CheckSignatureFrom(root) == nil
}

// restoreFiles works in place, since a broker may be running in the folder.
func restoreFiles(dir, backup string, fleets []Restored) error {
	lock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	broker := filepath.Join(dir, brokerFolder)
	if checkAbsent(broker) == nil {
		if err = os.Mkdir(broker, 0o700); err == nil && os.Geteuid() == 0 {
			_, err = giveToMosquitto(broker)
		}
	}
	if err := cmp.Or(err, os.Chmod(dir, 0o700), copyMissing(filepath.Join(backup, brokerFolder), broker)); err != nil {
		return err
	}
	for i, r := range fleets {
		if fleets[i].KeptLedger, err = restoreFleet(filepath.Join(backup, r.Fleet), filepath.Join(dir, r.Fleet), r.Fleet); err != nil {
			return err
		}
	}
	return nil
}

func restoreFleet(from, to, fleet string) (keptLedger bool, err error) {
	text, _ := os.ReadFile(filepath.Join(to, ledgerFile))
	own, parseErr := parseLedger(text)
	if head := (ledger{}); json.Unmarshal(text, &head) == nil && head.Format > ledgerFormat {
		return false, fmt.Errorf("%s %w", filepath.Join(to, ledgerFile), parseErr)
	}
	pairs := []string{"ca"}
	// The key of a signer that was retired must not come back.
	if cert, err := x509.ParseCertificate(readDER(from, "signer.crt")); err == nil && (own == nil || own.has(string(roleSigner)+"_"+fleet) && !own.revokes(cert.SerialNumber.Bytes())) {
		pairs = append(pairs, "signer")
	}
	for _, pair := range pairs {
		if _, err := tls.LoadX509KeyPair(filepath.Join(to, pair+".crt"), filepath.Join(to, pair+".key")); err != nil {
			if err := cmp.Or(copyOverDamaged(from, to, pair+".key"), copyOverDamaged(from, to, pair+".crt")); err != nil {
				return false, err
			}
		}
	}
	if own != nil {
		return true, nil
	}
	// The ledger comes last, since its presence marks the fleet as fully restored.
	if err := copyMissing(from, to); err != nil {
		return false, err
	}
	return false, copyOverDamaged(from, to, ledgerFile)
}

// copyOverDamaged copies a file. If a different one is in the way, it keeps that as NAME.damaged.
func copyOverDamaged(from, to, name string) error {
	content, err := os.ReadFile(filepath.Join(from, name))
	if err != nil {
		return err
	}
	path := filepath.Join(to, name)
	if found, err := os.ReadFile(path); err == nil && !bytes.Equal(found, content) {
		if err := replace(path+".damaged", found); err != nil {
			return err
		}
	}
	return replace(path, content)
}

func copyMissing(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == ledgerFile || checkAbsent(filepath.Join(to, name)) != nil {
			return err
		}
		return copyOverDamaged(from, to, name)
	})
}

// merge adds the backup's ledger and the revocations in r.BrokerDirs to the ledger, and writes the broker's files from it.
func (r *Restored) merge(dir, backupsBroker string) error {
	a, err := Open(dir, r.Fleet)
	if err != nil {
		return err
	}
	defer a.Close()
	ledgers, err := readLedgers(filepath.Dir(backupsBroker))
	if err != nil {
		return err
	}
	a.ledger.add(ledgers[r.Fleet])
	for _, a.formerBrokerDir = range append([]string{backupsBroker}, r.BrokerDirs...) {
		if err := cmp.Or(a.mergeRevocations(), a.brokerReadErr); err != nil {
			return err
		}
	}
	r.Recovered = a.Recovered
	_, err = a.save()
	return err
}

// add copies from another ledger the names, serial numbers and tokens that l lacks, so that they can be revoked.
func (l *ledger) add(other *ledger) {
	for name, id := range other.Identities {
		own := l.Identities[name]
		if own == nil {
			l.Identities[name] = id
			continue
		}
		for _, number := range id.Serials {
			if !own.Retired && !l.revokes(number) && !slices.ContainsFunc(own.Serials, number.equal) {
				own.Serials = append(own.Serials, number)
			}
		}
	}
	for id, token := range other.Tokens {
		if l.Tokens == nil {
			l.Tokens = map[string]*Token{}
		}
		l.Tokens[id] = cmp.Or(l.Tokens[id], token)
	}
}

// AddRevoked revokes the serial numbers that the bridge knows to be revoked, and returns the names that held any.
// It cannot tell a retired device from one whose hardware was replaced, so a device loses its key and keeps its name.
func (a *Authority) AddRevoked(numbers [][]byte) (names []string, err error) {
	if err := a.mergeRevocations(); err != nil {
		return nil, err
	}
	missed := map[string]bool{}
	for _, number := range numbers {
		missed[serial(number).number().String()] = true
	}
	isMissed := func(number serial) bool { return missed[number.number().String()] }
	for _, name := range a.Names() {
		switch id := a.ledger.Identities[name]; {
		case id.Role == roleBroker || !slices.ContainsFunc(id.Serials, isMissed):
			continue
		case id.Role == bundle.Device:
			err = a.revokeKey(name)
		default:
			a.retire(name)
			err = a.removeBundle(name)
		}
		if names = append(names, name); err != nil {
			return nil, err
		}
	}
	for _, r := range a.ledger.Revoked {
		delete(missed, r.Serial.number().String())
	}
	for _, number := range numbers {
		if isMissed(number) {
			delete(missed, serial(number).number().String())
			a.ledger.Revoked = append(a.ledger.Revoked, revocation{Serial: number, Time: a.now.UTC().Truncate(time.Second)})
		}
	}
	_, err = a.save()
	return names, err
}
