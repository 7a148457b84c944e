package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/outvane/outvane/agent/internal/remote"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/topics"
)

// followSettings applies changes of the config file and the EdgeConfigs to the running agent,
// until ctx ends or a change needs a restart. It sleeps while no change is pending.
func (a *agent) followSettings(ctx context.Context) error {
	applied := a.remote.Settings()
	a.followPlugins(ctx, applied.DevicePlugins)
	defer a.plugins.stop()
	for {
		loaded := a.uplink.Loaded() // read first, or a partial list of assignments could pass for complete
		assignments, reassigned := a.uplink.Assignments()
		if loaded {
			a.remote.Want(remote.Assigned(assignments))
		}
		next := a.remote.Step(a.uplink.Progress())
		if c := a.remote.Settings(); applied.NeedsRestart(c) {
			a.log.Info().Msg("restarting, since an EdgeConfig changes a key that is not live")
			return errRestart
		} else if c != applied {
			applied = c
			a.apply(ctx, c)
		}
		a.reportSettings(loaded)
		if next.WantSample {
			a.uplink.WantLiveSample()
		}

		var due <-chan time.Time
		if next.Wait > 0 {
			due = time.After(next.Wait)
		}
		var progressed signal
		if next.OnProgress {
			progressed = a.progressed
		}
		select {
		case <-ctx.Done():
			return nil
		case <-a.hangups:
			a.reload()
		case <-reassigned:
		case <-progressed:
		case <-due:
		}
	}
}

// apply hands new values of the live keys to every part. The sampler loads them itself, for the parts that it calls.
func (a *agent) apply(ctx context.Context, next *settings.Settings) {
	c := a.changeSettings(func(c *settings.Settings) *settings.Settings { return c.WithLive(next) })
	a.logLevel.Set(c.Log)
	a.hardware.Select(c.Hardware())
	a.uplink.Configure(c.Uplink(), c.Store())
	a.checks.Configure(c.Checks, c.ContainerRuntime)
	a.api.setLimits(c.API())
	a.followPlugins(ctx, c.DevicePlugins)
	a.wakeConnection.send()
	a.wantSample.send()
}

func (a *agent) changeSettings(change func(*settings.Settings) *settings.Settings) *settings.Settings {
	a.settingsMu.Lock()
	defer a.settingsMu.Unlock()
	c := change(a.settings.Load())
	a.settings.Store(c)
	return c
}

// reportSettings sends the bridge the settings in force, and the outcome of each EdgeConfig.
func (a *agent) reportSettings(loaded bool) {
	if shown := a.settingsForState(); !reflect.DeepEqual(shown, a.reportedSettings.Swap(shown)) {
		a.wantSample.send()
	}
	if !loaded {
		return
	}
	if err := a.uplink.ReportConfigs(a.remote.Reports()); err != nil {
		a.log.Warn().Err(err).Msg("cannot report on an EdgeConfig")
	}
}

func (p *process) settingsForState() *topics.Settings {
	s := &topics.Settings{
		Defaults: topics.DefaultSettingsDigest, Sources: p.remote.Settings().Sources(), Configs: p.remote.States(),
		NeedRestart: p.remote.Local.NeedRestart(), ReloadFailed: p.reloadFailed,
	}
	// A list over the limit would make the whole state invalid.
	s.Sources, s.Configs = s.Sources[:min(len(s.Sources), topics.MaxItems)], s.Configs[:min(len(s.Configs), topics.MaxItems)]
	return s
}
