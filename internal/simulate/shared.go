package simulate

import (
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// sharedSession is the session of several devices on one connection. MQTT gives a
// connection one will, which is the first device's. The loss of the others shows only as missed heartbeats.
type sharedSession struct {
	first  *timedDevice
	others map[string]*timedDevice // by name
	out    mqtt.Publisher
}

// newSharedSession returns one connection's options and session.
func newSharedSession(sharers []*timedDevice) (mqtt.Options, mqtt.Session) {
	s := &sharedSession{first: sharers[0], others: map[string]*timedDevice{}}
	options := s.first.linkOptions()
	if len(sharers) == 1 {
		return options, s.first
	}
	for _, m := range sharers[1:] {
		s.others[m.Name()] = m
		options.Subscribe = append(options.Subscribe, m.linkOptions().Subscribe...)
	}
	options.QueueBytes *= len(sharers)
	return options, s
}

func (s *sharedSession) Will() *mqtt.Message {
	for _, m := range s.others {
		m.Will() // called for its side effect: it starts a new connection id
	}
	return s.first.Will()
}

func (s *sharedSession) Connected(out mqtt.Publisher) {
	s.out = out
	s.first.Connected(out)
	for _, m := range s.others {
		m.Connected(out)
	}
}

func (s *sharedSession) Received(message mqtt.Message) {
	topic, err := topics.Parse(message.Topic)
	if m, ok := s.others[topic.Device]; ok {
		m.Received(message)
	} else if err == nil {
		s.first.Received(message)
	}
}

func (s *sharedSession) Disconnected(err error) {
	s.first.Disconnected(err)
	for _, m := range s.others {
		m.Disconnected(err)
	}
}

func (s *sharedSession) Goodbye() *mqtt.Message {
	for _, m := range s.others {
		s.out.Publish(*m.Goodbye())
	}
	return s.first.Goodbye()
}
