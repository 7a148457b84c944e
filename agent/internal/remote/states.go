package remote

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// States returns how far the device has come with each EdgeConfig that it wants or has kept, by name.
func (m *Machine) States() (states []topics.ConfigState) {
	var names []string
	for _, c := range slices.Concat(m.wanted, m.record.Kept) {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		states = append(states, m.state(name))
	}
	return states
}

func (m *Machine) state(name string) topics.ConfigState {
	wanted, _ := m.wanted.named(name)
	running, _ := m.running().named(name)
	o, differs := m.outcomes[name]
	switch t := m.trial; {
	case !m.assignmentsRead:
		o = outcome{phase: kinds.PhasePending, message: "the device has yet to read its assignments"}
	case t != nil && t.name == name:
		o = outcome{phase: kinds.PhasePending, message: [...]string{
			waiting:   "the trial begins with the next ack",
			trying:    "it is on trial",
			comparing: "no acks came with the new settings, so the device has reverted to see whether they come again",
		}[t.stage]}
	case !differs:
		o.phase = kinds.PhaseReady
	}
	s := topics.ConfigState{
		Name: name, Phase: o.phase, Message: input.Clip(o.message), Reverted: o.reverted,
		Wanted: wanted.Generation, Running: running.Generation, Failed: m.lastFailed(cmp.Or(wanted.UID, running.UID)),
		Pinned: m.Local.Pinned(wanted.EdgeConfig),
	}
	if o.phase == kinds.PhaseFailed && s.Wanted != 0 {
		s.Failed = s.Wanted
	} else if s.Failed == s.Wanted {
		s.Failed = 0 // it was refused, and is valid now
	}
	return s
}

func (m *Machine) lastFailed(uid string) int64 {
	last := m.refused[uid].generation
	for _, f := range m.record.Failures {
		if f.UID == uid && f.final() {
			last = max(last, f.Generation)
		}
	}
	return last
}

// Reports returns the agent's report on each EdgeConfig that it is assigned.
func (m *Machine) Reports() (reports []topics.Report) {
	for _, c := range m.wanted {
		s := m.state(c.Name)
		status, _ := json.Marshal(kinds.ConfigStatus{ // it holds only text and whole numbers
			Phase: s.Phase, Message: s.Message, Reverted: s.Reverted, Running: s.Running, Failed: s.Failed, Pinned: s.Pinned,
		})
		reports = append(reports, topics.Report{
			Object: topics.ObjectRef{Kind: kinds.EdgeConfigName, Name: c.Name}, Source: kinds.AgentSource, UID: c.UID,
			ReportBody: topics.ReportBody{Status: status, ObservedGeneration: c.Generation},
		})
	}
	return reports
}
