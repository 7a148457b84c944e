package sandbox

// VictoriaMetrics is a running single-node VictoriaMetrics. It keeps its data across a restart.
type VictoriaMetrics struct {
	*Process
	URL      string
	WriteURL string

	t       T
	command Command
}

// StartVictoriaMetrics starts VictoriaMetrics, with any further flags, and waits until it is ready.
func StartVictoriaMetrics(t T, flags ...string) *VictoriaMetrics {
	t.Helper()
	addr := FreeAddr(t)
	v := &VictoriaMetrics{URL: "http://" + addr, WriteURL: "http://" + addr + "/api/v1/write", t: t}
	v.command = Command{
		Path: Tool(t, "victoria-metrics"),
		Args: append([]string{
			"-storageDataPath=" + t.TempDir(), "-httpListenAddr=" + addr, "-memory.allowedBytes=64MiB",
			"-search.disableCache", "-search.latencyOffset=1ms",
		}, flags...),
		Ready: Healthy(v.URL + "/health"),
	}
	v.Process = v.command.Start(t)
	return v
}

// RestartWith stops it, and starts it on the same data with flags that override the first ones.
func (v *VictoriaMetrics) RestartWith(flags ...string) {
	v.t.Helper()
	must(v.t, v.Stop())
	v.command.Args = append(v.command.Args, flags...)
	v.Process = v.command.Start(v.t)
}

// Query is [Prometheus.Query]. It first makes what was just written visible.
func (v *VictoriaMetrics) Query(promql string) ([]Series, error) {
	if _, err := Get(v.URL + "/internal/force_flush"); err != nil {
		return nil, err
	}
	return query(v.URL, promql)
}
