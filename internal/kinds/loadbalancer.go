package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// AddressesField is where a Service or an Ingress has its addresses.
const AddressesField = "status.loadBalancer.ingress"

// The values of [Address.IPMode].
const (
	IPModeVIP   = "VIP"
	IPModeProxy = "Proxy"
)

// Address is one address of a load balancer.
type Address struct {
	Hostname string `json:"hostname,omitempty"`
	IP       string `json:"ip,omitempty"`
	IPMode   string `json:"ipMode,omitempty"`
}

// AddressEntry is one entry of [AddressesField].
type AddressEntry struct {
	Address
	Ports []Port `json:"ports,omitempty"`
}

// Port is one port of an [AddressEntry].
type Port struct {
	Port     int32  `json:"port"`
	Protocol string `json:"protocol"`
	Error    string `json:"error,omitempty"`
}

// ParseService reads a report about a Service.
func ParseService(r topics.ReportBody) ([]AddressEntry, error) { return parseLoadBalancer(r, true) }

// ParseIngress reads a report about an Ingress, whose addresses have no mode.
func ParseIngress(r topics.ReportBody) ([]AddressEntry, error) { return parseLoadBalancer(r, false) }

func parseLoadBalancer(r topics.ReportBody, hasIPMode bool) ([]AddressEntry, error) {
	// No struct is embedded here, or its Go name would show in the errors.
	var status struct {
		LoadBalancer struct {
			Ingress []struct {
				Hostname string `json:"hostname"`
				IP       string `json:"ip"`
				IPMode   string `json:"ipMode"`
				Ports    []Port `json:"ports"`
			} `json:"ingress"`
		} `json:"loadBalancer"`
	}
	if err := decode("status", r.Status, &status); err != nil {
		return nil, err
	}
	var entries []AddressEntry
	for i, reported := range status.LoadBalancer.Ingress {
		a, err := canonical(Address{reported.Hostname, reported.IP, reported.IPMode}, hasIPMode)
		if err = cmp.Or(err, defaultPorts(reported.Ports)); err != nil {
			return nil, fmt.Errorf("%s[%d].%w", AddressesField, i, err)
		}
		entries = append(entries, AddressEntry{a, reported.Ports})
	}
	return entries, checkLength(AddressesField, len(entries))
}

// canonical returns a as the API server would store it, in one spelling.
func canonical(a Address, hasIPMode bool) (Address, error) {
	result := Address{Hostname: strings.TrimSuffix(strings.ToLower(strings.TrimSpace(a.Hostname)), ".")}
	if result.Hostname != "" && !IsHostname(result.Hostname) {
		return a, fmt.Errorf("hostname: found %.80q: use a DNS name, and put an IP address in ip", a.Hostname)
	}
	if a.IP == "" {
		if result.Hostname == "" {
			return a, errors.New("ip: found none: give an ip or a hostname")
		}
		return result, nil
	}
	ip, err := netip.ParseAddr(strings.TrimSpace(a.IP))
	if err != nil || ip.Zone() != "" {
		return a, fmt.Errorf("ip: found %.80q: use one IP address, such as 192.0.2.7", a.IP)
	}
	result.IP = ip.Unmap().String()
	if hasIPMode {
		if result.IPMode = cmp.Or(a.IPMode, IPModeVIP); result.IPMode != IPModeVIP && result.IPMode != IPModeProxy {
			return a, fmt.Errorf("ipMode: found %.40q: use VIP or Proxy", a.IPMode)
		}
	}
	return result, nil
}

func defaultPorts(ports []Port) error {
	for i, p := range ports {
		p.Protocol, p.Error = cmp.Or(strings.ToUpper(p.Protocol), "TCP"), Clip(p.Error, MaxQuoteBytes)
		if p.Port < 1 || p.Port > 65535 {
			return fmt.Errorf("ports[%d].port: found %d: use 1 to 65535", i, p.Port)
		}
		if p.Protocol != "TCP" && p.Protocol != "UDP" && p.Protocol != "SCTP" {
			return fmt.Errorf("ports[%d].protocol: found %.40q: use TCP, UDP or SCTP", i, p.Protocol)
		}
		ports[i] = p
	}
	return checkLength("ports", len(ports))
}

// IsHostname reports whether the API server takes name as a load balancer's
// hostname. The API server refuses an IP address there, including forms that netip does not parse, such as 010.0.0.1.
func IsHostname(name string) bool {
	dottedQuad := strings.Count(name, ".") == 3 && strings.Trim(name, "0123456789.") == ""
	return input.IsDNS(name, 253) && !dottedQuad
}
