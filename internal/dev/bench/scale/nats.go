package scale

import (
	"fmt"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// brokerCluster runs the whole job on three nats-servers, and kills the one that the bridge is connected to.
func brokerCluster(t sandbox.T) []row {
	const devices, heartbeat = 1000, 3 * time.Second
	nodes, addrs := startNATS(t, 3)
	front := startBalancer(t, addrs)
	history := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	s := startSystem(t, &sandbox.Broker{URL: "mqtt://" + front.addr}, "--remote-write", history.WriteURL)
	bridgesNode := nodes[front.latest.Load()]
	options := fleetOf(s.Broker, devices)
	options.Interval, options.Ramp = heartbeat, heartbeat
	fleet := newFleet(t, options)
	background(t, fleet.Run)
	s.awaitWritten(devices)
	s.startSumming(fleet, devices)

	bridgesNode.Kill()
	killed := time.Now()
	pass(t, time.Second)
	sandbox.Eventually(t, "all are connected again", func() error {
		if tally := fleet.Stats(); tally.Connected < devices {
			return fmt.Errorf("%d are: %s", tally.Connected, tally.LinkError)
		}
		return sandbox.Healthy(s.bridge.URL + "/readyz")()
	})
	back := time.Since(killed)
	pass(t, 4*heartbeat) // long enough for a device to be missed
	tally := settle(t, fleet, 30*time.Second)
	s.awaitSums(devices)
	s.timePressure(fleet.Device(0), true) // status still follows

	// Each device numbers its samples from 1, so its count must equal its highest number.
	const sequence = "outvane_device_sample_sequence[1h]"
	stored := total(t, history, "count_over_time("+sequence+")")
	gaps := total(t, history, "max_over_time("+sequence+") - count_over_time("+sequence+")")
	return []row{{
		"1,000 devices, a sample every 3 s, on three nats-servers, with history, a group and a service; the bridge's node is killed",
		fmt.Sprintf("all connected again in %.0f s; %d of %d records acked, %d dropped, %d sent again; %d gaps among %d samples in Prometheus; %d devices marked lost meanwhile",
			back.Seconds(), tally.Acked, tally.Produced, tally.Dropped, tally.Missed, gaps, stored, s.markedLost()),
		"nothing lost", tally.Acked == tally.Produced && gaps == 0 && stored >= int(tally.Produced),
	}}
}

func total(t sandbox.T, p stack.Store, query string) int {
	series, err := p.Query("sum(" + query + ")")
	if err != nil || len(series) != 1 {
		t.Fatalf("%s gave %v: %v", query, series, err)
	}
	return int(series[0].Points[0].Value)
}

// MQTT needs JetStream, where the nodes keep sessions and retained messages.
const natsConfig = `
server_name: node%d
listen: %s
http: %s
jetstream {store_dir: %q}
cluster {name: outvane, listen: %s, routes: [%s]}
mqtt {listen: %s}
`

// startNATS returns the nodes of a cluster, and their MQTT addresses.
func startNATS(t sandbox.T, size int) (nodes []*sandbox.Process, addrs []string) {
	path, err := sandbox.LookTool("nats-server")
	if err != nil {
		t.Fatalf("nats-server is missing: run scripts/tools.sh nats")
	}
	var peers, monitors []string
	for range size {
		peers, monitors, addrs = append(peers, sandbox.FreeAddr(t)), append(monitors, sandbox.FreeAddr(t)), append(addrs, sandbox.FreeAddr(t))
	}
	routes := "nats://" + strings.Join(peers, ", nats://")
	for i := range size {
		config := fmt.Sprintf(natsConfig, i, sandbox.FreeAddr(t), monitors[i], t.TempDir(), peers[i], routes, addrs[i])
		nodes = append(nodes, sandbox.Start(t, path, "-c", sandbox.WriteFile(t, "nats.conf", config)))
	}
	for _, monitor := range monitors {
		sandbox.Eventually(t, "the broker cluster has formed", sandbox.Healthy("http://"+monitor+"/healthz"))
	}
	return nodes, addrs
}
