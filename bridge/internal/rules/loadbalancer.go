package rules

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

const addressesField = "status.loadBalancer.ingress"

// loadBalancer joins the addresses of a Service or an Ingress.
type loadBalancer struct{ hasIPMode bool }

type address struct {
	Hostname string `json:"hostname,omitempty"`
	IP       string `json:"ip,omitempty"`
	IPMode   string `json:"ipMode,omitempty"`
}

type addressEntry struct {
	address
	Ports []port `json:"ports,omitempty"`
}

type port struct {
	Port     int32  `json:"port"`
	Protocol string `json:"protocol"`
	Error    string `json:"error,omitempty"`
}

func (lb loadBalancer) apply(object *unstructured.Unstructured, in Input) (out Outcome) {
	deviceHostnames := switchedOn(object, &out, deviceHostnamesAnnotation, true)
	ports := map[address][]port{}
	for _, device := range readFresh(in, &out, lb.parse) {
		for _, r := range device.reports {
			for _, entry := range r.value {
				if entry.Hostname == "" && deviceHostnames && isHostname(device.name) {
					entry.Hostname = device.name
				}
				ports[entry.address] = append(ports[entry.address], entry.Ports...)
			}
		}
	}
	var entries []addressEntry
	for _, a := range slices.SortedFunc(maps.Keys(ports), compareAddresses) {
		slices.SortFunc(ports[a], comparePorts)
		entries = append(entries, addressEntry{a, slices.Compact(ports[a])})
	}
	setList(object, fit(&out, addressesField, entries, maxListBytes), "status", "loadBalancer", "ingress")
	return out
}

func clearLoadBalancer(object *unstructured.Unstructured, _ []string) {
	remove(object, "status", "loadBalancer", "ingress")
}

// compareAddresses sorts by hostname, with none last, and then by IP.
func compareAddresses(a, b address) int {
	const last = "~"
	return cmp.Or(cmp.Compare(cmp.Or(a.Hostname, last), cmp.Or(b.Hostname, last)), cmp.Compare(a.IP, b.IP), cmp.Compare(a.IPMode, b.IPMode))
}

func comparePorts(a, b port) int {
	return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Error, b.Error))
}

func (lb loadBalancer) parse(r Report) ([]addressEntry, error) {
	// No struct is embedded here, or its Go name would show in the errors.
	var status struct {
		LoadBalancer struct {
			Ingress []struct {
				Hostname string `json:"hostname"`
				IP       string `json:"ip"`
				IPMode   string `json:"ipMode"`
				Ports    []port `json:"ports"`
			} `json:"ingress"`
		} `json:"loadBalancer"`
	}
	if err := decode("status", r.Status, &status); err != nil {
		return nil, err
	}
	var entries []addressEntry
	for i, reported := range status.LoadBalancer.Ingress {
		a, err := lb.canonical(address{reported.Hostname, reported.IP, reported.IPMode})
		if err = cmp.Or(err, defaultPorts(reported.Ports)); err != nil {
			return nil, fmt.Errorf("%s[%d].%w", addressesField, i, err)
		}
		entries = append(entries, addressEntry{a, reported.Ports})
	}
	return entries, checkLength(addressesField, len(entries))
}

// canonical returns a as the API server would store it, in one spelling.
func (lb loadBalancer) canonical(a address) (address, error) {
	result := address{Hostname: strings.TrimSuffix(strings.ToLower(strings.TrimSpace(a.Hostname)), ".")}
	if result.Hostname != "" && !isHostname(result.Hostname) {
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
	if lb.hasIPMode {
		if result.IPMode = cmp.Or(a.IPMode, "VIP"); result.IPMode != "VIP" && result.IPMode != "Proxy" {
			return a, fmt.Errorf("ipMode: found %.40q: use VIP or Proxy", a.IPMode)
		}
	}
	return result, nil
}

func defaultPorts(ports []port) error {
	for i, p := range ports {
		p.Protocol, p.Error = cmp.Or(strings.ToUpper(p.Protocol), "TCP"), clip(p.Error, maxQuoteBytes)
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

// dottedQuad is looser than netip, as the API server is: it takes 010.0.0.1 for an IP too.
var dottedQuad = regexp.MustCompile(`^\d+(\.\d+){3}$`)

func isHostname(name string) bool {
	return len(validation.IsDNS1123Subdomain(name)) == 0 && !dottedQuad.MatchString(name)
}
