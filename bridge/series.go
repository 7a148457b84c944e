package bridge

import (
	"context"
	"path/filepath"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/history/fleetseries"
	"github.com/outvane/outvane/bridge/internal/history/stale"
	"github.com/outvane/outvane/bridge/internal/known"
	"github.com/outvane/outvane/internal/protocol/history"
)

// newTermSink returns where the term's records go, which is nil without history.
func (t *term) newTermSink() history.Sink {
	b := t.bridge
	if b.sink == nil {
		return nil
	}
	t.staleMarkers = stale.NewSink(b.sink, b.settings.fleet, b.settings.limits.Devices, time.Now, b.log)
	return t.staleMarkers
}

// startFleetSeries recalls the devices from before this term, and writes the fleet's state into history.
func (t *term) startFleetSeries(ctx context.Context) {
	b, c, file := t.bridge, t.bridge.settings, ""
	if b.client == nil {
		file = filepath.Join(c.fleetDir, "devices.json")
	}
	t.knownDevices = known.New(t.Fleet, c.limits, file, b.log)
	t.workers.Go(func() { t.knownDevices.Run(ctx) })
	if b.sink == nil {
		return
	}
	o := fleetseries.Options{Fleet: c.fleet, Writer: b.sink, Judged: t.AppendCurrentLiveness, Remembered: t.knownDevices.State, Gone: t.staleMarkers.Forget, Log: b.log}
	if b.store != nil {
		o.Stored = b.store
	}
	if b.client != nil {
		o.Object, o.Groups = t.ownObject, t.groups.Totals
	}
	t.workers.Go(func() { fleetseries.New(o).Run(ctx) })
}

func (t *term) ownObject(name string) *v1alpha1.EdgeDevice {
	if object := t.devices.Get(name); object != nil && t.bridge.client.Owns(object) {
		return object
	}
	return nil
}
