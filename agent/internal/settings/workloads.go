package settings

import (
	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/internal/config"
)

func (c *Settings) declareWorkloads(s *config.Set) {
	s.ListVar(&c.Units, "units", "the `patterns` of the systemd units to watch, such as nginx,camera-*")
	s.ListVar(&c.Containers, "containers", "the `patterns` of the containers to watch, on the usual socket or that of --container-runtime")
	s.BoolVar(&c.PublishUnitLogs, "publish-unit-logs", false, "let the last lines of a failed unit's log leave the device")
}

// Workloads returns the units and containers to watch.
func (c *Settings) Workloads() workloads.Config {
	return workloads.Config{Units: c.Units, Containers: c.Containers, Runtime: c.ContainerRuntime, ClearAfter: c.Thresholds.ClearAfter}
}
