package causes

import (
	"context"
	"io"
	"net"
	"reflect"
	"syscall"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

var (
	errNoRoute = &net.OpError{Op: "dial", Err: syscall.ENETUNREACH}
	errRefused = &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
)

type link struct {
	*Outages
	now       time.Duration
	boot      time.Time
	dated     bool
	noCarrier bool
	events    []topics.Event
}

func newLink() *link {
	l := &link{now: time.Hour, boot: time.Unix(0, 0)}
	l.Outages = NewOutages(OutageOptions{
		Now: func() time.Duration { return l.now }, TimeAt: func(d time.Duration) (time.Time, bool) { return l.boot.Add(d), l.dated },
		NoCarrier: func() bool { return l.noCarrier }, Record: func(e topics.Event) { l.events = append(l.events, e) },
	})
	return l
}

// fail makes an attempt every 10 s.
func (l *link) fail(err error, span time.Duration) {
	for end := l.now + span; l.now < end; {
		l.now += 10 * time.Second
		l.Disconnected(err)
		l.Tick()
	}
}

func (l *link) want(t *testing.T, want ...topics.Outage) {
	t.Helper()
	var got []topics.Outage
	for _, e := range l.events {
		e.Stamp = topics.Stamp{RunID: "r", Seq: 1}
		if err := e.Validate(); err != nil || e.Outage.Detail == "" {
			t.Errorf("%+v: %v", e, err)
		}
		got = append(got, *e.Outage)
		got[len(got)-1].Detail = ""
	}
	if l.events = nil; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAnOutageHasTheCauseThatLastedLongest(t *testing.T) {
	l := newLink()
	l.Connected()
	l.Disconnected(io.EOF)
	l.noCarrier = true
	l.fail(errNoRoute, time.Hour)
	l.want(t, topics.Outage{Cause: topics.OutageNoCarrier, Seconds: 60, Ongoing: true})
	l.fail(errRefused, 20*time.Second) // an answer, whatever the interfaces say
	l.now += 5 * time.Second
	l.Connected()
	if got, want := l.events[0].Message, "NoCarrier: no connection to the broker for 1h0m25s: dial: network is unreachable"; got != want {
		t.Errorf("the message is %q", got)
	}
	l.want(t, topics.Outage{Cause: topics.OutageNoCarrier, Seconds: 3625, SecondsBy: map[topics.OutageCause]float64{topics.OutageNoCarrier: 3600, topics.OutagePortClosed: 25}})
}

func TestANetworkThatComesUpAfterTheAgentIsNoOutage(t *testing.T) {
	l := newLink()
	l.fail(errNoRoute, 30*time.Second)
	l.Connected()
	l.Disconnected(net.ErrClosed)
	l.Disconnected(context.Canceled)
	l.Stop()
	l.want(t)
}

func TestAnOutageThatOutlastsTheAgentIsRecorded(t *testing.T) {
	l := newLink()
	l.fail(errNoRoute, time.Hour)
	l.Stop()
	l.want(t, topics.Outage{Cause: topics.OutageNoRoute, Seconds: 60, Ongoing: true}, topics.Outage{Cause: topics.OutageNoRoute, Seconds: 3600, Ongoing: true})
}

func TestALinkThatFlapsMakesFewEventsAndLosesNoOutage(t *testing.T) {
	l := newLink()
	l.Connected()
	const flaps = 24 * 60 * 2
	for range flaps {
		l.Disconnected(io.EOF)
		l.fail(errRefused, 10*time.Second)
		l.Connected()
		l.now += 20 * time.Second
	}
	l.now += eventPeriod
	l.Tick()
	var count int64
	var seconds float64
	for _, e := range l.events {
		count, seconds = count+max(1, e.Outage.Count), seconds+e.Outage.Seconds
	}
	if count != flaps || seconds != 10*flaps || len(l.events) > 24*6+eventBurst {
		t.Errorf("%d events tell of %d outages and %v s", len(l.events), count, seconds)
	}
}

func TestTheLastOutageIsDatedAnewOnlyIfTheClockWasWrong(t *testing.T) {
	l := newLink()
	l.fail(errNoRoute, time.Minute)
	first := l.Last()
	if l.boot = l.boot.Add(time.Second); l.Last() != first {
		t.Error("a second's difference made a new state")
	}
	l.boot, l.dated = time.Unix(1900000000, 0), true
	if got := l.Last().Time; !got.Equal(l.boot.Add(l.now)) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyRealInterfacesHaveACarrier(t *testing.T) {
	port := func(name, kind, carrier string) files {
		dir := "sys/class/net/" + name
		return files{dir + "/device/uevent": "", dir + "/type": kind, dir + "/carrier": carrier}
	}
	virtual := files{"sys/class/net/docker0/carrier": "1", "sys/class/net/lo/carrier": "1", "sys/class/net/wg0/carrier": "1"}
	modem := files{"sys/class/net/ppp0/type": "512", "sys/class/net/ppp0/carrier": "1"}
	for name, c := range map[string]struct {
		trees []files
		want  bool
	}{
		"unplugged":   {[]files{port("eth0", "1", "0\n"), port("wlan0", "1", ""), port("can0", "280", "1"), virtual}, true},
		"on Wi-Fi":    {[]files{port("eth0", "1", "0"), port("wlan0", "1", "1\n")}, false},
		"on a modem":  {[]files{port("eth0", "1", "0"), modem}, false},
		"a container": {[]files{virtual}, false},
	} {
		if got := hostWith(t, c.trees...).NoCarrier(); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
