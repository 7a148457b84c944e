package source

import (
	"context"
	"fmt"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/hw/systembus"
	"github.com/outvane/outvane/topics"
)

const (
	systemdName      = "org.freedesktop.systemd1"
	systemdPath      = "/org/freedesktop/systemd1"
	managerInterface = systemdName + ".Manager"
	unitInterface    = systemdName + ".Unit"
	serviceInterface = systemdName + ".Service"
)

// Systemd lists units. It connects when it is first asked.
type Systemd struct {
	bus *systembus.Conn
	// subscribed is false until systemd has been asked for its signals, and again after any error.
	subscribed bool
	services   services
}

// listedUnit is an item of the reply to ListUnitsByPatterns.
type listedUnit struct {
	Name, Description, LoadState, ActiveState, SubState, Following, Path string
	JobID                                                                uint32
	JobType, JobPath                                                     string
}

// List returns the units that match. The patterns are those of [UnitPatterns].
func (s *Systemd) List(ctx context.Context, patterns Patterns) ([]Workload, error) {
	units, err := s.list(ctx, patterns)
	if err != nil {
		s.subscribed = false
		s.services.mayHaveMissed()
		// During a daemon-reexec the bus still answers, with an error. Staying connected keeps the signals that follow.
		if systembus.ErrorName(err) == "" {
			s.Close()
		}
	}
	return units, err
}

// Close closes the D-Bus connection. It must not run during a List.
func (s *Systemd) Close() {
	if s.bus != nil {
		s.bus.Close()
		s.bus, s.subscribed = nil, false
	}
}

func (s *Systemd) subscribe(ctx context.Context) (err error) {
	if s.bus == nil {
		if s.bus, err = systembus.Dial(ctx, os.Getenv("HOST_ROOT"), s.services.changed); err != nil {
			return fmt.Errorf("D-Bus: %w", err)
		}
		if err := s.bus.Watch(ctx, systemdName, serviceInterface); err != nil {
			s.Close()
			return err
		}
	}
	err = s.bus.Call(ctx, systemdName, systemdPath, managerInterface+".Subscribe", nil)
	if s.subscribed = err == nil || systembus.ErrorName(err) == systemdName+".AlreadySubscribed"; s.subscribed {
		return nil
	}
	return err
}

func (s *Systemd) list(ctx context.Context, patterns Patterns) (units []Workload, err error) {
	s.services.watch(patterns)
	if !s.subscribed {
		if err := s.subscribe(ctx); err != nil {
			return nil, err
		}
	}
	var listed []listedUnit
	if err := s.bus.Call(ctx, systemdName, systemdPath, managerInterface+".ListUnitsByPatterns", &listed, []string{}, []string(patterns)); err != nil {
		return nil, err
	}
	var names []Workload
	for _, unit := range listed {
		names = append(names, Workload{Name: unit.Name})
	}
	for _, name := range patterns.Unmatched(names) {
		unit, err := s.load(ctx, name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(listed, func(other listedUnit) bool { return other.Name == unit.Name }) {
			listed = append(listed, unit)
		}
	}
	for _, unit := range listed {
		w := Workload{Name: unit.Name, State: unit.state()}
		if w.State == topics.StateMissing && !slices.Contains(patterns, unit.Name) {
			continue // some other unit mentions it
		}
		if err := s.readService(ctx, unit, &w); err != nil {
			return nil, err
		}
		units = append(units, w)
	}
	return s.services.addTo(units), nil
}

// load finds a unit that is not listed: one that is stopped and wanted by nothing, or an alias.
func (s *Systemd) load(ctx context.Context, name string) (listedUnit, error) {
	unit := listedUnit{Name: name, Path: unitPath(name), LoadState: "not-found"}
	p, err := s.bus.Properties(ctx, systemdName, unit.Path, unitInterface, "Id", "LoadState", "ActiveState", "SubState")
	if refusal := systembus.ErrorName(err); refusal == "org.freedesktop.DBus.Error.UnknownObject" || refusal == "org.freedesktop.DBus.Error.InvalidArgs" {
		return unit, nil // no unit can have such a name
	}
	unit.Name, _ = systembus.Value[string](p, "Id")
	unit.LoadState, _ = systembus.Value[string](p, "LoadState")
	unit.ActiveState, _ = systembus.Value[string](p, "ActiveState")
	unit.SubState, _ = systembus.Value[string](p, "SubState")
	unit.Path = unitPath(unit.Name)
	return unit, err
}

func (u listedUnit) state() string {
	switch {
	case u.ActiveState == "failed":
		return topics.StateFailed
	case strings.Contains(u.SubState, "auto-restart"):
		return topics.StateRestarting
	case u.ActiveState == "activating":
		return topics.StateStarting
	case u.ActiveState != "inactive" && u.ActiveState != "":
		return topics.StateRunning
	case u.LoadState == "not-found":
		return topics.StateMissing
	case u.LoadState == "error" || u.LoadState == "bad-setting":
		return topics.StateFailed // it cannot even start
	}
	return topics.StateStopped
}

func (s *Systemd) readService(ctx context.Context, unit listedUnit, w *Workload) error {
	if path.Ext(unit.Name) != ".service" || w.State == topics.StateMissing {
		return nil
	}
	if !s.services.current(unit.Name) {
		all, err := s.bus.Properties(ctx, systemdName, unit.Path, serviceInterface)
		if err != nil {
			return err
		}
		s.services.begin(unit.Name, all)
	}
	if w.State != topics.StateRunning && w.State != topics.StateStarting {
		return nil
	}
	// All of a service's properties would cost systemd many times as much as these two.
	p, err := s.bus.Properties(ctx, systemdName, unit.Path, serviceInterface, "CPUUsageNSec", "MemoryCurrent")
	// Without accounting, each is the largest number.
	if nanos, ok := systembus.Value[uint64](p, "CPUUsageNSec"); ok && nanos < math.MaxInt64 {
		w.CPUTime = new(time.Duration(nanos))
	}
	if bytes, ok := systembus.Value[uint64](p, "MemoryCurrent"); ok && bytes < math.MaxInt64 {
		w.MemoryBytes = new(int64(bytes))
	}
	return err
}

var unitSuffixes = []string{".*", ".service", ".socket", ".timer", ".path", ".mount", ".automount", ".swap", ".device", ".target", ".slice", ".scope"}

// UnitPatterns takes a name with no suffix for a service's, as systemctl does.
func UnitPatterns(patterns Patterns) (whole Patterns) {
	for _, pattern := range patterns {
		if !slices.Contains(unitSuffixes, path.Ext(pattern)) {
			pattern += ".service"
		}
		whole = append(whole, pattern)
	}
	return whole
}
