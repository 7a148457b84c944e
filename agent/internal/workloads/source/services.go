package source

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/outvane/outvane/hw/systembus"
	"github.com/outvane/outvane/topics"
)

// maxExits bounds the exits that are held for one service between two calls of List. The newest are kept.
const maxExits = 64

// services follows systemd's D-Bus signals. Polling alone would not do: systemd forgets how a
// service ended once it starts it again, and its count of restarts once it is stopped.
type services struct {
	mu       sync.Mutex
	patterns Patterns
	byName   map[string]*service
}

type service struct {
	// current is true if no change can have been missed since its properties were last seen.
	current  bool
	restarts *Counter
	exits    []Exit
	lastExit time.Time
}

func (s *services) watch(patterns Patterns) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.patterns = patterns
}

func (s *services) mayHaveMissed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, service := range s.byName {
		service.current = false
	}
}

func (s *services) current(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[name] != nil && s.byName[name].current
}

// begin stores polled properties, unless a signal has brought newer ones.
func (s *services) begin(name string, p systembus.Properties) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if service := s.get(name); !service.current {
		service.update(p)
	}
}

// changed is a [systembus.ChangeFunc]. Systemd sends all of a service's changing properties each time.
func (s *services) changed(path, _ string, p systembus.Properties) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := unitName(path)
	if s.byName[name] != nil || s.patterns.Match(name) && len(s.byName) < 8*topics.MaxItems {
		s.get(name).update(p)
	}
}

func (s *services) get(name string) *service {
	if s.byName == nil {
		s.byName = map[string]*service{}
	}
	if s.byName[name] == nil {
		s.byName[name] = &service{}
	}
	return s.byName[name]
}

// addTo gives the units their restarts and exits. It adds, for the last time, those that systemd has unloaded.
func (s *services) addTo(units []Workload) []Workload {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, service := range s.byName {
		i := slices.IndexFunc(units, func(w Workload) bool { return w.Name == name })
		if i < 0 {
			delete(s.byName, name)
			if len(service.exits) == 0 || !s.patterns.Match(name) {
				continue
			}
			i, units = len(units), append(units, Workload{Name: name, State: topics.StateStopped})
		}
		if service.restarts != nil {
			units[i].Restarts = new(service.restarts.Total)
		}
		units[i].Exits, service.exits = service.exits, nil
	}
	return units
}

func (s *service) update(p systembus.Properties) {
	s.current = true
	if count, ok := systembus.Value[uint32](p, "NRestarts"); ok {
		if s.restarts == nil {
			s.restarts = &Counter{}
		}
		s.restarts.Observe(int64(count))
	}
	result, _ := systembus.Value[string](p, "Result")
	micros, _ := systembus.Value[uint64](p, "ExecMainExitTimestamp")
	how, _ := systembus.Value[int32](p, "ExecMainCode")
	status, _ := systembus.Value[int32](p, "ExecMainStatus")
	if micros == 0 || how == 0 {
		return
	}
	exit := Exit{Time: time.UnixMicro(int64(micros)), Code: int64(status), Clean: result == "success"}
	if how != 1 { // CLD_EXITED
		exit.Code += 128
	}
	if !slices.Contains([]string{"success", "exit-code", "signal", "core-dump", "start-limit-hit"}, result) {
		exit.Cause = result
	}
	switch {
	case !exit.Time.Equal(s.lastExit):
		s.exits = append(s.exits[max(0, len(s.exits)+1-maxExits):], exit)
	case exit.Cause == OOMKill && len(s.exits) > 0: // systemd may learn of that after the exit
		s.exits[len(s.exits)-1] = exit
	}
	s.lastExit = exit.Time
}

const unitsPath = systemdPath + "/unit/"

// unitPath spells a name as systemd does in an object's path.
func unitPath(name string) string {
	path := []byte(unitsPath)
	for i, c := range []byte(name) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || i > 0 && '0' <= c && c <= '9' {
			path = append(path, c)
		} else {
			path = fmt.Appendf(path, "_%02x", c)
		}
	}
	return string(path)
}

func unitName(path string) string {
	name, _ := url.PathUnescape(strings.ReplaceAll(strings.TrimPrefix(path, unitsPath), "_", "%")) // no pattern fits an empty name
	return name
}
