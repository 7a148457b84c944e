package pki

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/input"
)

// ForBridge returns the revocations and the tokens' uses, which the bridge needs and may have lost.
func (a *Authority) ForBridge() issuerapi.Known {
	known := issuerapi.Known{Used: map[string]int{}}
	for _, r := range a.ledger.Revoked {
		known.Revoked = append(known.Revoked, r.Serial)
	}
	for id, t := range a.ledger.Tokens {
		known.Used[id] = t.Used
	}
	return known
}

// Record adds to the ledger what the bridge knows: who has joined, and how often each token was used.
func (a *Authority) Record(status issuerapi.Status) error {
	if err := a.mergeRevocations(); err != nil {
		return err
	}
	changed := false
	for id, used := range status.Used {
		if t := a.ledger.Tokens[id]; t != nil && used > t.Used {
			t.Used, changed = used, true
		}
	}
	// A serial number that is taken is skipped. Otherwise a bridge could attach another identity's to a device, and have it revoked with the device.
	taken := a.ledger.serials()
	for _, g := range status.Joined {
		if serial(g.Serial).number().Sign() == 0 || len(g.Serial) > len(newSerial()) || taken[serial(g.Serial).number().String()] || cmp.Or(input.CheckName(g.Name), checkLabels(g.Labels)) != nil {
			continue
		}
		id := a.ledger.Identities[g.Name]
		if id == nil {
			id = a.newIdentity(g.Name, bundle.Device)
			a.ledger.Identities[g.Name] = id
		}
		if id.Retired {
			continue
		}
		if len(id.Serials) == 0 {
			id.JoinedKey, id.Labels, id.Revision = g.Key, g.Labels, g.Revision
		}
		id.Serials, changed = append(id.Serials, g.Serial), true
		taken[serial(g.Serial).number().String()] = true
	}
	if !changed {
		return nil
	}
	return a.saveLedger()
}

// serials returns every serial number that is revoked or belongs to a name or a join file, in decimal.
func (l *ledger) serials() map[string]bool {
	all := map[string]bool{}
	for _, r := range l.Revoked {
		all[r.Serial.number().String()] = true
	}
	for _, t := range l.Tokens {
		all[t.Serial.number().String()] = true
	}
	for _, id := range l.Identities {
		for _, number := range id.Serials {
			all[number.number().String()] = true
		}
	}
	return all
}

// Unrecorded returns the devices that use a certificate of which neither the folder nor the bridge has a record,
// such as those that were enrolled after the backup from which the folder is restored.
func (a *Authority) Unrecorded(status issuerapi.Status) (names []string) {
	known := a.ledger.serials()
	for _, g := range status.Joined {
		known[serial(g.Serial).number().String()] = true
	}
	for _, cert := range status.InUse {
		if cert.Serial != nil && !known[serial(cert.Serial).number().String()] {
			names = append(names, cert.Name)
		}
	}
	return names
}

// Approve enrols waiting devices, each under its Name and with its Labels, and returns the grants for the bridge.
// If one is refused, none is enrolled. A device that was approved already under that name is no error.
func (a *Authority) Approve(boxes []issuerapi.JoiningDevice) (grants []issuerapi.Grant, brokerChanged bool, err error) {
	if err := a.mergeRevocations(); err != nil {
		return nil, false, err
	}
	if err := a.checkUses(boxes...); err != nil {
		return nil, false, err
	}
	for _, box := range boxes {
		if err := cmp.Or(input.CheckName(box.Name), checkLabels(box.Labels)); err != nil {
			return nil, false, err
		}
		if id := a.ledger.Identities[box.Name]; id == nil || id.JoinedKey != box.Key {
			if err := a.checkFree(box.Name); err != nil {
				return nil, false, err
			}
			a.ledger.Identities[box.Name] = a.newIdentity(box.Name, bundle.Device)
		}
		grants = append(grants, a.grant(box.Name, box.Key, box.Labels))
	}
	brokerChanged, err = a.save()
	return grants, brokerChanged, err
}

// checkUses returns an error if a token cannot admit its devices, so that the ledger gets no name that the bridge would refuse.
func (a *Authority) checkUses(boxes ...issuerapi.JoiningDevice) error {
	wanted := map[string]int{}
	for _, box := range boxes {
		wanted[box.Token]++
	}
	for _, t := range a.Tokens() {
		switch left := t.Uses - t.Used; {
		case wanted[t.ID] == 0:
		case t.Revoked || a.now.After(t.Expires):
			return fmt.Errorf("the join file %s is revoked or has expired, so its devices cannot fetch an approval: give them another", t.ID)
		case wanted[t.ID] > left:
			return fmt.Errorf("the join file %s has %d of its %d uses left, too few for %d: approve fewer", t.ID, max(left, 0), t.Uses, wanted[t.ID])
		}
	}
	return nil
}

// grant gives a name in the ledger to a key, and adds labels. A key that has the name already keeps its serial number.
func (a *Authority) grant(name, key string, labels map[string]string) issuerapi.Grant {
	id := a.ledger.Identities[name]
	if id.JoinedKey != key {
		id.JoinedKey, id.Serials = key, append(id.Serials, newSerial())
	}
	id.Labels = merged(id.Labels, labels)
	a.bumpRevision(id)
	return issuerapi.Grant{Key: key, Name: name, Serial: id.Serials[0], Labels: id.Labels, Revision: id.Revision}
}

// RenewJoined adds labels to devices that have joined, and returns the grants for the bridge.
func (a *Authority) RenewJoined(requests []Request, validFor time.Duration) (grants []issuerapi.Grant, err error) {
	if err := a.mergeRevocations(); err != nil {
		return nil, err
	}
	for _, r := range requests {
		id := a.ledger.Identities[r.Name]
		if id == nil || id.JoinedKey == "" {
			return nil, fmt.Errorf("%.80q has not joined the fleet %s: see outvane list", r.Name, a.Fleet)
		}
		g := a.grant(r.Name, id.JoinedKey, r.Labels)
		if err := checkLabels(g.Labels); err != nil {
			return nil, err
		}
		g.Seconds = int64(validFor / time.Second)
		grants = append(grants, g)
	}
	return grants, a.saveLedger()
}

// ReplaceWithJoiningDevice revokes a device's key, gives its name and labels to a waiting device, and returns the grant for the bridge.
func (a *Authority) ReplaceWithJoiningDevice(name string, box issuerapi.JoiningDevice) (issuerapi.Grant, error) {
	if err := cmp.Or(a.mergeRevocations(), a.checkDevice(name), a.checkUses(box)); err != nil {
		return issuerapi.Grant{}, err
	}
	if a.ledger.Identities[name].JoinedKey != box.Key {
		if err := a.revokeKey(name); err != nil {
			return issuerapi.Grant{}, err
		}
	}
	g := a.grant(name, box.Key, nil)
	_, err := a.save()
	return g, err
}

// ReplaceWithBundle revokes a device's key, and makes a bundle with a new one.
func (a *Authority) ReplaceWithBundle(name string) (Issued, error) {
	if err := cmp.Or(a.mergeRevocations(), a.checkDevice(name)); err != nil {
		return Issued{}, err
	}
	if err := a.revokeKey(name); err != nil {
		return Issued{}, err
	}
	return a.reissue([]string{name}, 0)
}

// NextName returns the newer name of a joined device whose key has since been given another, or "".
func (a *Authority) NextName(name string) string {
	id, _ := a.Identity(name)
	for next, other := range a.ledger.Identities {
		if id.JoinedKey != "" && other.JoinedKey == id.JoinedKey && other.Revision > id.Revision {
			return next
		}
	}
	return ""
}

// IsInUse reports whether a device has told the bridge of a certificate that is not revoked.
func (a *Authority) IsInUse(name string, status issuerapi.Status) bool {
	id, _ := a.Identity(name)
	return slices.ContainsFunc(status.InUse, func(cert issuerapi.Certificate) bool {
		return cert.Name == name && slices.ContainsFunc(id.Serials, serial(cert.Serial).equal)
	})
}

func (a *Authority) checkDevice(name string) error {
	if !a.ledger.has(name) || roleOf(name) != bundle.Device {
		return fmt.Errorf("%.80q is no device of the fleet %s: see outvane list", name, a.Fleet)
	}
	return nil
}
