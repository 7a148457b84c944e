package topics

import (
	"cmp"
	"errors"
	"time"

	"github.com/outvane/outvane/internal/input"
)

// Reboot says why the boot before this one ended.
type Reboot struct {
	Cause RebootCause `json:"cause"`
	// Detail is the evidence, for people.
	Detail string `json:"detail,omitempty"`
	// AgentStopped says that the agent had stopped cleanly, and so was not running when that boot ended.
	AgentStopped bool `json:"agentStopped,omitempty"`
}

// RebootCause is Unknown unless there is evidence for another cause. More values may be added.
type RebootCause string

// The causes of a [Reboot].
const (
	RebootClean     RebootCause = "CleanShutdown"
	RebootPowerLoss RebootCause = "PowerLoss"
	RebootWatchdog  RebootCause = "Watchdog"
	RebootPanic     RebootCause = "KernelPanic"
	RebootUnknown   RebootCause = "Unknown"
)

// Outage is a time in which the agent ran, and had no connection to the broker.
type Outage struct {
	// Cause is the cause that lasted longest.
	Cause OutageCause `json:"cause"`
	// Detail is the last error with that cause, for people.
	Detail string `json:"detail,omitempty"`
	// Seconds counts from when the agent noticed.
	Seconds float64 `json:"seconds"`
	// SecondsBy divides Seconds among the causes, if there were several.
	SecondsBy map[OutageCause]float64 `json:"secondsBy,omitempty"`
	// Count is there if this is the sum of several outages, on a link that flaps.
	Count int64 `json:"count,omitempty"`
	// Ongoing says that the outage had not ended when it was recorded. A later event covers the same outage again, from its start.
	Ongoing bool `json:"ongoing,omitempty"`
}

// OutageCause is the first step on the way to the broker that failed. More may be added.
type OutageCause string

// The causes of an [Outage].
const (
	OutageNoCarrier    OutageCause = "NoCarrier"         // no network interface has a link
	OutageNoRoute      OutageCause = "NoRoute"           // the network or the broker's host is unreachable
	OutageDNS          OutageCause = "DNSFailed"         // the broker's name does not resolve
	OutageNoAnswer     OutageCause = "NoAnswer"          // nothing comes back
	OutagePortClosed   OutageCause = "ConnectionRefused" // nothing listens on the broker's port
	OutageTLS          OutageCause = "TLSFailed"         // one side does not accept the other's certificate or protocol
	OutageLoginRefused OutageCause = "BrokerRefused"     // the broker refuses the login or a subscription
	OutageClosed       OutageCause = "ConnectionClosed"  // the broker, or something on the way, hung up
	OutageUnknown      OutageCause = "Unknown"
)

// LastOutage is the latest [Outage] that a run of the agent has recorded, and when it did.
type LastOutage struct {
	Outage
	Time time.Time `json:"time"`
}

// Cause returns the cause of the event's reboot or outage, or nothing.
func (e Event) Cause() string {
	switch {
	case e.Reboot != nil:
		return string(e.Reboot.Cause)
	case e.Outage != nil:
		return string(e.Outage.Cause)
	}
	return ""
}

func (r *Reboot) validate() error {
	if r == nil {
		return nil
	}
	return cmp.Or(in("cause", input.CheckConditionName(string(r.Cause))), checkText("detail", r.Detail))
}

func (o *Outage) validate() error {
	if o == nil {
		return nil
	}
	err := cmp.Or(in("cause", input.CheckConditionName(string(o.Cause))), checkText("detail", o.Detail),
		checkItems("secondsBy", len(o.SecondsBy)), checkSeconds(o.Seconds), in("count", checkAmounts(o.Count)))
	for cause, seconds := range o.SecondsBy {
		err = cmp.Or(err, in("secondsBy", input.CheckConditionName(string(cause))), checkSeconds(seconds))
	}
	return err
}

func (o *LastOutage) validate() error {
	if o == nil {
		return nil
	}
	return o.Outage.validate()
}

// checkSeconds keeps a span within what a [time.Duration] holds.
func checkSeconds(seconds float64) error {
	if seconds < 0 || seconds > 1e9 {
		return errors.New("seconds: must be from 0 to 10^9")
	}
	return nil
}
