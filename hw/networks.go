package hw

import (
	"bytes"
	"iter"
	"strings"

	"github.com/outvane/outvane/topics"
)

// `networks`, from `/proc/net/dev`. No loopback, container or VM interfaces (`veth*`, `docker*`, `cni*` and the like),
// nor interfaces never used.
func init() { register[networksCollector]("networks", eachSample) }

type networksCollector struct {
	buf   []byte
	rates rates
}

func (p *networksCollector) read(h *host, s *snapshot) error {
	var err error
	if p.buf, err = h.files.readAll(h.procPath("net/dev"), p.buf); err != nil {
		return err
	}
	p.rates.begin(h.now())
	for key, now := range networkTotals(p.buf) {
		if name, rate, ok := p.rates.update(key, now); ok {
			s.Networks = append(s.Networks, topics.Network{
				Name:                   name,
				ReceiveBytesPerSecond:  round(rate[0], 0),
				TransmitBytesPerSecond: round(rate[1], 0),
				ErrorsPerSecond:        round(rate[2], 3),
			})
		}
	}
	return nil
}

// networkTotals yields each interface's bytes received, bytes sent and errors both ways.
func networkTotals(netdev []byte) iter.Seq2[[]byte, totals] {
	return func(yield func([]byte, totals) bool) {
		for line := range bytes.Lines(netdev) {
			name, line, ok := bytes.Cut(line, []byte(":"))
			if name = bytes.TrimSpace(name); !ok || internalInterface(string(name)) {
				continue
			}
			var n [11]uint64
			if parseUints(line, n[:]) && !yield(name, totals{n[0], n[8], n[2] + n[10]}) {
				return
			}
		}
	}
}

// Interfaces of containers and virtual machines, which come and go and repeat the traffic of real ones.
var internalPrefixes = []string{
	"veth", "docker", "podman", "cni", "flannel", "cali", "vxlan.calico", "cilium_", "lxc", "lxdbr",
	"kube-", "nodelocaldns", "tunl", "virbr", "vnet", "ifb", "dummy",
}

func internalInterface(name string) bool {
	for _, prefix := range internalPrefixes {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	// Docker names a bridge br- and twelve hex digits; OpenWrt's br-lan is real.
	id, bridge := strings.CutPrefix(name, "br-")
	return name == "lo" || bridge && len(id) == 12 && strings.Trim(id, "0123456789abcdef") == ""
}
