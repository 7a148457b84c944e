package rules

import "testing"

func addresses(entries string) string {
	return ` {"status":{"loadBalancer":{"ingress":[` + entries + `]}}}`
}

func TestService(t *testing.T) {
	const balancer = "spec: {type: LoadBalancer}\n"
	examples := []example{{
		name: "of another type", object: "spec: {type: ClusterIP}", reports: []string{"a" + addresses(`{"ip":"192.0.2.1"}`)},
		warnings: []string{"NotLoadBalancer: "},
	}, {
		name: "named, defaulted, sorted and fresh", object: balancer,
		reports: []string{
			"192.0.2.9" + addresses(`{"ip":"::ffff:192.0.2.9"}`),
			"a " + manual("Service and Ingress")[0],
			"b" + addresses(`{"ip":"2001:DB8:0::1","ipMode":"Proxy"},{"hostname":"API.Example.com.","ipMode":"VIP"}`),
			"c!" + addresses(`{"ip":"192.0.2.3"}`),
		},
		want: `loadBalancer: {ingress: [{hostname: a, ip: 192.0.2.7, ipMode: VIP, ports: [{port: 443, protocol: TCP}]}, {hostname: api.example.com},
			{hostname: b, ip: "2001:db8::1", ipMode: Proxy}, {ip: 192.0.2.9, ipMode: VIP}]}`,
	}, {
		name: "merged", object: balancer + `metadata: {annotations: {outvane.dev/device-hostnames: " false "}}`,
		reports: []string{
			"a" + addresses(`{"ip":"192.0.2.1","ports":[{"port":443},{"port":53,"protocol":"udp"}]}`),
			"b" + addresses(`{"ip":"192.0.2.1","ipMode":"VIP","ports":[{"port":443,"protocol":"TCP"}]}`),
		},
		want: `loadBalancer: {ingress: [{ip: 192.0.2.1, ipMode: VIP, ports: [{port: 53, protocol: UDP}, {port: 443, protocol: TCP}]}]}`,
	}, {
		name: "a misspelt annotation", object: balancer + `metadata: {annotations: {outvane.dev/device-hostnames: "nope"}}`,
		warnings: []string{`InvalidAnnotation: Ignored the annotation outvane.dev/device-hostnames: found "nope"`},
	}}
	for entry, field := range map[string]string{
		`{}`:                                    "[0].ip",
		`{"ip":"192.0.2.256"}`:                  "[0].ip",
		`{"ip":"fe80::1%eth0"}`:                 "[0].ip",
		`{"ip":7}`:                              ".ip",
		`{"hostname":"192.0.02.1"}`:             "[0].hostname",
		`{"hostname":"under_score"}`:            "[0].hostname",
		`{"ip":"192.0.2.2","ipMode":"Direct"}`:  "[0].ipMode",
		`{"hostname":"h","ports":[{"port":0}]}`: "[0].ports[0].port",
		`{"hostname":"h","ports":[{"port":1,"protocol":"QUIC"}]}`: "[0].ports[0].protocol",
	} {
		examples = append(examples, example{
			name: entry, object: balancer, reports: []string{"a" + addresses(`{"hostname":"h"}`), "b" + addresses(entry)},
			want: `loadBalancer: {ingress: [{hostname: h}]}`, warnings: unreadable(addressesField + field + ": found"),
		})
	}
	runExamples(t, service(), examples)
}

func TestIngress(t *testing.T) {
	runExamples(t, ingress(), []example{{
		name: "has no ipMode", reports: []string{"a" + addresses(`{"ip":"192.0.2.1","ipMode":"VIP"},{"ip":"192.0.2.1"}`)},
		want: `loadBalancer: {ingress: [{hostname: a, ip: 192.0.2.1}]}`,
	}, {
		name: "all stale", object: `status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}`, reports: []string{"a! {}"},
		want: `loadBalancer: {}`,
	}})
}
