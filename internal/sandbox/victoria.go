package sandbox

// VictoriaMetrics is a running single-node VictoriaMetrics. It keeps its data across a restart.
type VictoriaMetrics struct {
	*Process
	URL      string
	WriteURL string
}

// StartVictoriaMetrics starts VictoriaMetrics, with any further flags, and waits until it is ready.
func StartVictoriaMetrics(t T, flags ...string) *VictoriaMetrics {
	t.Helper()
	addr := FreeAddr(t)
	v := &VictoriaMetrics{URL: "http://" + addr, WriteURL: "http://" + addr + "/api/v1/write"}
	v.Process = Command{
		Path: Tool(t, "victoria-metrics"),
		Args: append([]string{
			"-storageDataPath=" + t.TempDir(), "-httpListenAddr=" + addr, "-memory.allowedBytes=64MiB",
			"-search.disableCache", "-search.latencyOffset=1ms",
		}, flags...),
		Ready: Healthy(v.URL + "/health"),
	}.Start(t)
	return v
}

// Query is [Prometheus.Query]. It first makes what was just written visible.
func (v *VictoriaMetrics) Query(promql string) ([]Series, error) {
	if _, err := Get(v.URL + "/internal/force_flush"); err != nil {
		return nil, err
	}
	return query(v.URL, promql)
}
