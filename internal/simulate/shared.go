package simulate

import (
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// shared is the session of several devices on one connection. MQTT gives a
// connection one will, which is the first device's. The loss of the others shows only as missed heartbeats.
type shared struct {
	first  *timedDevice
	others map[string]*timedDevice // by name
	out    mqtt.Publisher
}

// share returns one connection's options and session.
func share(sharers []*timedDevice) (mqtt.Options, mqtt.Session) {
	s := &shared{first: sharers[0], others: map[string]*timedDevice{}}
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

func (s *shared) Will() *mqtt.Message {
	for _, m := range s.others {
		m.Will() // called for its side effect: it starts a new connection id
	}
	return s.first.Will()
}

func (s *shared) Connected(out mqtt.Publisher) {
	s.out = out
	s.first.Connected(out)
	for _, m := range s.others {
		m.Connected(out)
	}
}

func (s *shared) Received(message mqtt.Message) {
	topic, err := topics.Parse(message.Topic)
	if m, ok := s.others[topic.Device]; ok {
		m.Received(message)
	} else if err == nil {
		s.first.Received(message)
	}
}

func (s *shared) Disconnected(err error) {
	s.first.Disconnected(err)
	for _, m := range s.others {
		m.Disconnected(err)
	}
}

func (s *shared) Goodbye() *mqtt.Message {
	for _, m := range s.others {
		s.out.Publish(*m.Goodbye())
	}
	return s.first.Goodbye()
}
