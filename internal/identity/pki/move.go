package pki

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/topics"
)

// Moved says what [Authority.MoveBroker] did.
type Moved struct {
	Order topics.Move
	// Config is as in [InitResult]. OldConfig, if set, is a copy of the previous mosquitto.conf, which the old broker still needs.
	Config, OldConfig string
}

// Move returns the newest move order, if any, and the URLs at which the bridge still serves devices that have not moved.
func (a *Authority) Move() (order *topics.Move, former []string) {
	return a.ledger.Move, a.ledger.FormerBrokers
}

// MoveBroker signs an order to use the first of the hosts, and puts it in the bridge's bundle. A port that is not given is unchanged.
func (a *Authority) MoveBroker(hostArgs []string, devicePort int) (moved Moved, err error) {
	hosts, port, err := parseHosts(hostArgs)
	if err = cmp.Or(err, a.CheckSigner(), a.mergeRevocations(), a.brokerReadErr); err != nil {
		return moved, err
	}
	before, err := a.renderConfig()
	if err != nil {
		return moved, err
	}
	l, from := a.ledger, a.ledger.url()
	port, devicePort = cmp.Or(port, l.Port), cmp.Or(devicePort, l.DevicePort)
	if port != l.Port && devicePort == l.DevicePort && hosts[0] == l.Hosts[0] {
		return moved, fmt.Errorf("a second broker on %s needs a device port of its own too: give --device-port", hosts[0])
	}
	if err := a.checkPorts(port, devicePort); err != nil {
		return moved, err
	}
	if hosts[0] == l.Hosts[0] && port == l.Port && devicePort != l.DevicePort {
		return moved, errors.New("--device-port: the old broker must keep its ports while devices move: give the new one another name, or another port too")
	}
	// Earlier names stay in the certificate, which serves the old broker too.
	l.Hosts = append(hosts, slices.DeleteFunc(l.Hosts, func(host string) bool { return slices.Contains(hosts, host) })...)
	l.Port, l.DevicePort = port, devicePort
	l.FormerBrokers = slices.DeleteFunc(slices.Insert(l.FormerBrokers, 0, from), func(url string) bool { return url == l.url() })

	if moved.Order, err = a.signOrder(); err != nil {
		return moved, err
	}
	l.Move = &moved.Order
	// The old configuration is copied first, since a crash could otherwise lose it.
	if moved.OldConfig, err = a.keepOldConfig(before); err != nil {
		return moved, err
	}
	if _, err = a.issueServices(true); err != nil {
		return moved, err
	}
	moved.Config, err = a.writeConfig(before)
	return moved, err
}

func (a *Authority) checkPorts(port, devicePort int) error {
	if devicePort < 1 || devicePort > 65535 || devicePort == port {
		return fmt.Errorf("--device-port: give a port from 1 to 65535 other than the fleet's own, %d", port)
	}
	if fleet := cmp.Or(a.fleetOnPort(port), a.fleetOnPort(devicePort)); fleet != "" {
		return fmt.Errorf("the fleet %s has the port %d or %d, and each needs its own: give others", fleet, port, devicePort)
	}
	return nil
}

func (a *Authority) signOrder() (topics.Move, error) {
	// A device ignores an order that is older than its bundle. It compares Sequence with the bundle's revision, so both are times.
	order := topics.Move{Sequence: a.now.UnixMilli(), Broker: a.ledger.url(), DevicePort: a.ledger.DevicePort}
	if last := a.ledger.Move; last != nil {
		order.Sequence = max(order.Sequence, last.Sequence+1)
	}
	for _, id := range a.ledger.Identities {
		if id.JoinedKey == "" && !id.Retired {
			order.Sequence = max(order.Sequence, id.Revision+1)
		}
	}
	sum := sha256.Sum256(order.Signed(a.Fleet))
	signature, err := a.key.Sign(rand.Reader, sum[:], crypto.SHA256)
	order.Signature = base64.StdEncoding.EncodeToString(signature)
	return order, err
}

// keepOldConfig copies an unedited mosquitto.conf if the move changes the listeners, and returns the copy's path.
func (a *Authority) keepOldConfig(before []byte) (string, error) {
	path := filepath.Join(a.BrokerDir(), "mosquitto.conf")
	found, _ := os.ReadFile(path)
	if wanted, err := a.renderConfig(); err != nil || bytes.Equal(wanted, before) || !bytes.Equal(found, before) {
		return "", err
	}
	return path + ".old", replace(path+".old", found)
}

// FinishMove takes the former brokers out of the bridge's bundle.
func (a *Authority) FinishMove() (Issued, error) {
	if err := a.mergeRevocations(); err != nil {
		return Issued{}, err
	}
	a.ledger.FormerBrokers = nil
	return a.reissue([]string{a.NameOf(bundle.Bridge)}, 0)
}
